"""Event tokens that say which decision they belong to, and whose it was.

A notification often comes with fewer ids than its decision did: Target's cookie keeps no `thirdPartyId`, and an SDK
that is given no session makes one up. Tokens pass through pages, so the ids in them are sealed with the key.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from hashlib import blake2b
from hmac import compare_digest

import orjson

from penchant.domain.decisions import DecisionRequest
from penchant.domain.keys import StoredKey
from penchant.integrations.target.parameters import Caller

PREFIX = "decision."


def event_token(key: StoredKey, decision_id: str, request: DecisionRequest) -> str:
    ids = urlsafe_b64encode(orjson.dumps((request.session_id, request.visitor_id, request.customer_id)))
    text = f"{PREFIX}{decision_id}.{ids.decode()}"
    return f"{text}.{_seal(text, key.hash)}"


def read_token(key: StoredKey, token: str, caller: Caller) -> tuple[str | None, Caller]:
    """The decision, and the caller with the token's ids. Of another key's token, only the decision is taken."""
    if not token.startswith(PREFIX) or token.count(".") != 3 or not token.isascii():
        return None, caller
    _, decision_id, ids, seal = token.split(".")
    text = token.rpartition(".")[0]
    if not any(compare_digest(seal, _seal(text, secret)) for secret in (key.hash, *key.replaced)):
        return decision_id, caller
    try:
        session_id, visitor_id, customer_id = orjson.loads(urlsafe_b64decode(ids))
    except (ValueError, TypeError):  # a browser key is public, so anyone can seal anything with it
        return None, caller
    consent = caller.consent is not False  # only a visitor who consented is given a token
    return decision_id, Caller(
        session_id, visitor_id, customer_id or caller.customer_id, caller.customer_token, consent
    )


def _seal(text: str, secret: str) -> str:
    return blake2b(text.encode(), key=secret.encode(), digest_size=12).hexdigest()
