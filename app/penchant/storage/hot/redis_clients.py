"""Makes the client that a Redis URL calls for: of one server, a cluster, or the primary that sentinels name."""

from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import Redis, RedisCluster, Sentinel
from redis.asyncio.connection import Connection, SSLConnection, parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ResponseError

from penchant_models.errors import BadInput

SENTINEL_PORT = 26379
SENTINEL_SECONDS = 0.5
"""How long one sentinel may take before the next is asked."""

# A merge that may have been applied must not be sent twice, so nothing is retried.
_OPTIONS: dict[str, Any] = {"retry": Retry(NoBackoff(), 0), "socket_timeout": None, "protocol": 2}


def client_for(url: str) -> Redis:
    """A client that has not connected yet. A URL that no server could make right is refused here."""
    try:
        client = _behind_sentinels(url) if "+sentinel" in urlsplit(url).scheme else Redis.from_url(url, **_OPTIONS)
        client.connection_pool.make_connection()
    except (TypeError, ValueError) as error:
        cause = str(error).rpartition("() got an ")[2].replace("unexpected keyword argument", "unknown option")
        raise BadInput(f"PENCHANT_REDIS_URL cannot be used: {cause.rstrip('.')}.") from None
    return client


async def cluster_of(node: Redis, url: str) -> RedisCluster | None:
    """The cluster that the server belongs to, if any. `INFO` would tell too, but rented servers often forbid it."""
    try:
        await node.execute_command("CLUSTER KEYSLOT", "penchant")
    except ResponseError:
        return None
    return RedisCluster.from_url(url, require_full_coverage=False, **_OPTIONS)


def _behind_sentinels(url: str) -> Redis:
    """From `redis+sentinel://user:password@host:port,host:port/NAME/DB`. The user and password are the primary's."""
    parts = urlsplit(url)
    credentials, _, hosts = parts.netloc.rpartition("@")
    name, _, database = parts.path.strip("/").partition("/")
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not name or not all(address.hostname for address in addresses):
        raise ValueError("it must look like redis+sentinel://host:26379,host:26379/NAME")
    scheme = parts.scheme.removesuffix("+sentinel")
    options: dict[str, Any] = dict(parse_url(f"{scheme}://{credentials}@/{database}?{parts.query}"))
    options["ssl"] = options.pop("connection_class", Connection) is SSLConnection
    own = {field: options.pop(f"sentinel_{field}", None) for field in ("username", "password")}
    own |= {field: value for field, value in options.items() if field.startswith("ssl")}
    sentinel = Sentinel(
        [(str(address.hostname), address.port or SENTINEL_PORT) for address in addresses],
        sentinel_kwargs=_OPTIONS | own | {"socket_timeout": SENTINEL_SECONDS},
    )
    primary: Redis = sentinel.master_for(name, **_OPTIONS | options)
    return primary
