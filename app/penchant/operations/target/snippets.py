"""The code that connects Adobe's clients and Segment to this server, ready to paste."""

import json
from importlib import resources
from urllib.parse import urlsplit

from penchant_models.config import Strict


class Snippet(Strict):
    name: str
    title: str
    text: str


def snippets(url: str, key: str = "A_BROWSER_KEY", client_code: str = "penchant") -> list[Snippet]:
    """`url` is the server's public address, and `key` a browser key."""
    url, parts = url.rstrip("/"), urlsplit(url)
    host, is_secure = parts.netloc + parts.path.rstrip("/"), parts.scheme == "https"
    web_sdk = f"""\
const shop = penchant({{ url: {_text(url)}, key: {_text(key)}, consent: hasConsent() }}); // from /penchant.js
shop.sendEvent(alloy, {{ renderDecisions: true }}, {{ features: {{ party_size: trip.adults }} }});"""
    provider = f"""\
{data_provider()}
const visit = () => ({{ consent: hasConsent(), features: {{ party_size: trip.adults }} }});
window.targetGlobalSettings = {{
  dataProviders: [penchantDataProvider({{ url: {_text(url)}, key: {_text(key)}, visit }})],
}};"""
    at_js = f"""\
window.targetGlobalSettings = {{
  serverDomain: {_text(f"{host}/target/{key}")},
  overrideMboxEdgeServer: false, // or a cookie sends at.js back to Adobe
  secureOnly: {json.dumps(is_secure)},
}};
window.targetPageParamsAll = () => ({{ consent: hasConsent() }});"""
    node = f"""\
const client = TargetClient.create({{
  client: {_text(client_code)},
  organizationId: "any@AdobeOrg",
  serverDomain: {_text(f"{host}/target/")} + process.env.PENCHANT_SERVER_KEY,
  secure: {json.dumps(is_secure)},
}});"""
    return [
        Snippet(name="web-sdk", title="Web SDK: pass audiences to Target", text=web_sdk),
        Snippet(name="data-provider", title="at.js: pass audiences to Target", text=provider),
        Snippet(name="at-js", title="at.js: get offers from Penchant", text=at_js),
        Snippet(name="node-sdk", title="Node SDK: get offers from Penchant", text=node),
    ]


def data_provider() -> str:
    return resources.files("penchant.integrations.target").joinpath("data_provider.js").read_text("utf-8")


def segment_function() -> str:
    return resources.files("penchant.integrations.webhooks").joinpath("segment_function.js").read_text("utf-8")


def _text(text: str) -> str:
    """A JavaScript string that cannot end the script element around it."""
    return json.dumps(text).replace("<", "\\u003c")
