"""Posts signed messages to one webhook.

The host's name is looked up here, and the connection is made to an address that passed the check, so no second
look-up can give another answer. httpx's bare transport follows no redirect, and knows no proxy and no cookie.
"""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from functools import cache
from itertools import cycle, starmap
from typing import NamedTuple

import httpx
from standardwebhooks import Webhook as Signer

from penchant.domain.webhooks import StoredWebhook
from penchant.integrations.webhooks.addresses import is_allowed
from penchant.storage.batching import in_thread
from penchant_models.errors import BadInput

TIMEOUT_SECONDS = 15
CONNECT_SECONDS = 5
MAX_REPLY_BYTES = 4096
MAX_WAIT_SECONDS = 86_400


class Outcome(NamedTuple):
    text: str
    status: int | None = None
    retry_after_seconds: int = 0

    @property
    def delivered(self) -> bool:
        return self.status is not None and 200 <= self.status < 300


def check_url(text: str, networks: str) -> None:
    """Refuses what is wrong on its face. A name is looked up only when a message is sent."""
    try:
        url = httpx.URL(text)
        usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        usable = False
    if not usable or any(character.isspace() for character in text):
        raise BadInput("A webhook's URL must look like https://crm.example/penchant.", "url")
    if url.userinfo:
        raise BadInput("A webhook's URL cannot hold a password. Its receiver checks the signature instead.", "url")
    with suppress(socket.gaierror):
        _allowed_addresses(b"127.0.0.1" if url.host == "localhost" else url.raw_host, networks, socket.AI_NUMERICHOST)


class Sender:
    """Keeps its connections by address, and so must serve one host only. Close it with `aclosing`."""

    def __init__(self, networks: str, at_once: int = 1) -> None:
        self._networks = networks
        # One pool of many connections looks at them all for each request, which doubles the cost of a message.
        self._lanes = [httpx.AsyncHTTPTransport(verify=trusted_authorities(), trust_env=False) for _ in range(at_once)]

    async def send(self, webhook: StoredWebhook, messages: Sequence[tuple[str, str]]) -> list[Outcome]:
        """Sends them side by side. Each is an id and a body."""
        url = httpx.URL(webhook.url)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                addresses = await in_thread(_allowed_addresses, url.raw_host, self._networks)
        except BadInput as refusal:
            return [Outcome(str(refusal))] * len(messages)
        except OSError:
            return [Outcome(f"The host {url.host} was not found.")] * len(messages)
        targets = [url.copy_with(host=address) for address in addresses]
        extensions = {"sni_hostname": url.raw_host.decode(), "timeout": {"connect": CONNECT_SECONDS}}

        def requests(message_id: str, body: str) -> list[httpx.Request]:
            headers = {"host": url.netloc.decode(), **signed_headers(webhook, message_id, body)}
            return [httpx.Request("POST", to, headers=headers, content=body, extensions=extensions) for to in targets]

        return await asyncio.gather(*map(_attempt, cycle(self._lanes), starmap(requests, messages)))

    async def aclose(self) -> None:
        for lane in self._lanes:
            await lane.aclose()


async def _attempt(transport: httpx.AsyncHTTPTransport, requests: Sequence[httpx.Request]) -> Outcome:
    """`requests` are one message to each of the host's addresses. The first to take the connection gets it."""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            for request in requests[:-1]:
                with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                    return await _post(transport, request)
            return await _post(transport, requests[-1])
    except (TimeoutError, httpx.TimeoutException):
        return Outcome("No answer came in time.")
    except httpx.ConnectError as error:
        return Outcome(f"Could not connect: {error}")
    except (httpx.TransportError, OSError):  # its text could quote what the receiver sent
        return Outcome("The connection broke, or the answer was not HTTP.")


async def _post(transport: httpx.AsyncHTTPTransport, request: httpx.Request) -> Outcome:
    async with aclosing(await transport.handle_async_request(request)) as response:
        async for _ in response.aiter_raw():  # a reply that is read to its end leaves the connection fit for use
            if response.num_bytes_downloaded > MAX_REPLY_BYTES:
                break
    wait = response.headers.get("retry-after", "")[:9]
    text = f"HTTP {response.status_code}" + (": redirects are not followed." if response.is_redirect else "")
    return Outcome(text, response.status_code, min(int(wait), MAX_WAIT_SECONDS) if wait.isdecimal() else 0)


def signed_headers(webhook: StoredWebhook, message_id: str, body: str, now: datetime | None = None) -> dict[str, str]:
    now = now or datetime.now(UTC)
    secrets = [webhook.secret, *webhook.in_grace(now)]
    return {
        "content-type": "application/json",
        "user-agent": "Penchant",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Signer(secret).sign(message_id, now, body) for secret in secrets),
    }


@cache
def trusted_authorities() -> ssl.SSLContext:
    """The system's, or those of `SSL_CERT_FILE`. Reading them takes long enough to hold up a decision."""
    return ssl.create_default_context()


def _allowed_addresses(host: bytes, networks: str, flags: int = 0) -> list[str]:
    found = [str(place[0]) for *_, place in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=flags)]
    if allowed := [address for address in found if is_allowed(address, networks)]:
        return allowed
    raise BadInput(f"{found[0]} is not a public address. To allow it, list it in PENCHANT_WEBHOOK_NETWORKS.", "url")
