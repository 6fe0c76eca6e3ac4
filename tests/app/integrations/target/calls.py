"""Ways to call a server as Target's clients do."""

from functools import partial
from uuid import uuid4

from penchant.domain.experiments import Design
from penchant.operations.experiments import lifecycle
from tests.node import run_node
from tests.python_sdk import run_python_sdk
from tests.servers import ORIGIN
from tests.shop import audience

SDKS = {"node": partial(run_node, "target_sdk.js"), "python": run_python_sdk}
LONG = audience("long", "stay", ">", 14)
EXTRAS = {
    "name": "extras",
    "holdback": 0,
    "experiences": [
        {"name": "bags", "audience": "long", "content": {"page": "bags"}},
        {"name": "usual", "content": {"page": "usual"}},
    ],
}


class Target:
    """A server's Target paths under one key."""

    def __init__(self, server, role="server", **options):
        origin = {"origin": [ORIGIN]} if role == "browser" else {}
        self.key = server.key(role, **origin, **options)
        self.domain = f"127.0.0.1:{server.port}/target/{self.key.key}"
        self.http = server.client(base=f"/target/{self.key.key}", **({"Origin": ORIGIN} if origin else {}))

    def deliver(self, status=200, session=None, **body):
        response = self.http.post("/rest/v1/delivery", params={"sessionId": session or uuid4().hex}, json=body)
        assert response.status_code == status, response.text
        return response.json()

    def sdk(self, name, calls, method="server-side", lose_replies=0, **options):
        options = {
            "client": "penchant",
            "organizationId": "test@AdobeOrg",
            "serverDomain": self.domain,
            "secure": False,
            "timeout": 120_000,
            "decisioningMethod": method,
            "artifactLocation": f"http://{self.domain}/rules.json",
            "pollingInterval": 0,
            "telemetryEnabled": method == "server-side",
            **({"origin": ORIGIN} if self.key.role == "browser" else {}),
            **options,
        }
        return SDKS[name]({"options": options, "calls": calls, "loseReplies": lose_replies})


def mbox(name, **parameters):
    return {"name": name, "parameters": parameters}


def execute(*mboxes, mode="execute", **fields):
    numbered = [{"index": index, **one} for index, one in enumerate(mboxes)]
    return {"context": {"channel": "web"}, mode: {"mboxes": numbered}, **fields}


prefetch = partial(execute, mode="prefetch")


def notification(kind, *tokens, **fields):
    return {"id": uuid4().hex, "type": kind, "timestamp": 1_800_000_000_000, "tokens": tokens, **fields}


def answers(reply):
    return (reply.get("execute") or reply["prefetch"])["mboxes"]


def option(reply, index=0):
    return (answers(reply)[index].get("options") or [{}])[0]


def start_experiment(server, name="test", placement="extras", **design):
    design.setdefault("arms", [{"name": "control"}, {"name": "new", "content": {"page": name}}])
    lifecycle.save(server.installation, Design(name=name, placement=placement, **design))
    lifecycle.start(server.installation, name)
    server.catch_up()
