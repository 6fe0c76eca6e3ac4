"""Where a request came from, as far as the journal may know it."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from hashlib import blake2s
from typing import NamedTuple

from penchant.domain.keys import StoredKey
from penchant.serving.rates import network_of

ADDRESS_HASH_BYTES = 3
"""So short that some 250 IPv4 addresses share each hash: even with the secret, a hash gives no address back."""
MAX_USER_AGENT = 400
_TOOLS = frozenset({"http-library", "browser-automation"})
_SAYS_IT_CRAWLS = re.compile("crawl|scrap|bot", re.IGNORECASE)
_SHOPPERS_TOO = frozenset({"MetaIAB Facebook", r"AP3A\.240617\.008"})
"""These patterns of the list also match people: Facebook's in-app browser, and phones with one build of Android."""


class Sender(NamedTuple):
    address_hash: str | None = None
    """A keyed hash of a browser's address. A back end, whose word is taken, has none."""
    crawler: bool = False
    """Whether it says that it is a crawler. A crawler is answered, and nothing of it is stored."""
    address: str = ""
    """A browser's address, for its rate. It is never stored."""


BACK_END = Sender()


def sender_of(key: StoredKey, address: str, user_agent: bytes) -> Sender:
    if key.role != "browser":
        return BACK_END
    network, secret = network_of(address).encode(), blake2s((key.token_secret or "").encode()).digest()
    address_hash = blake2s(network, key=secret, digest_size=ADDRESS_HASH_BYTES).hexdigest()
    return Sender(address_hash, is_crawler(user_agent.decode("latin-1")), address)


def is_crawler(user_agent: str) -> bool:
    """Whether the `crawler-user-agents` list has it. Tools such as curl, and browsers under test, are no crawlers."""
    return _is_listed(user_agent[:MAX_USER_AGENT])


@lru_cache(10_000)
def _is_listed(user_agent: str) -> bool:
    return any(search(user_agent) for search in _searches())


@cache
def _searches() -> list[Callable[[str], object]]:
    """The searches are kept apart, since each can then skip to its first letters. Joined, they take far longer."""
    from crawleruseragents import CRAWLER_USER_AGENTS_DATA

    return [
        re.compile(entry["pattern"]).search
        for entry in CRAWLER_USER_AGENTS_DATA
        if entry["pattern"] not in _SHOPPERS_TOO
        and (not _TOOLS.issuperset(entry["tags"]) or _SAYS_IT_CRAWLS.search(entry["pattern"]))
    ]
