"""Files in object storage, through fsspec. Credentials and endpoints come from each store's usual settings."""

import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from traceback import walk_tb
from typing import IO, Any

from penchant.domain.errors import Unavailable
from penchant.tables.limits import MIB
from penchant.tables.source import reason
from penchant_models.errors import BadInput, PenchantError

_PACKAGES = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}
_READ_AHEAD_BYTES = MIB // 8


def in_object_store(data: str) -> bool:
    return "://" in data and data.partition("://")[0] in _PACKAGES


@dataclass(frozen=True)
class StoredObject:
    """An object in a store, with as much of a `Path` as reading needs."""

    url: str
    size: int

    @property
    def parts(self) -> tuple[str, ...]:
        return PurePosixPath(self.url).parts

    @property
    def name(self) -> str:
        return self.parts[-1]

    def stat(self) -> os.stat_result:
        return os.stat_result((0,) * 6 + (self.size, 0, 0, 0))

    @contextmanager
    def open(self, mode: str) -> Iterator[IO[bytes]]:
        """Fetches only the parts that are read. A failure inside the store's own code is not a damaged file."""
        with store_of(self.url) as (store, key):
            stream = store.open(key, mode, block_size=_READ_AHEAD_BYTES, size=self.size)
        try:
            with stream:
                yield io.BufferedReader(stream)
        except Exception as error:
            if any(frame.f_locals.get("self") is stream for frame, _ in walk_tb(error.__traceback__)):
                raise Unavailable(f"{self.url} stopped answering: {reason(error)}.") from None
            raise


@contextmanager
def store_of(url: str) -> Iterator[tuple[Any, str]]:
    """The fsspec file system, and the place in it. Each store has errors of its own, which become ours."""
    scheme, _, place = url.partition("://")
    if ":" in place.partition("/")[0]:
        raise BadInput(f"Name a bucket after {scheme}://. Credentials and the endpoint belong in the environment.")
    try:
        import fsspec

        store, key = fsspec.url_to_fs(url, use_listings_cache=False)
    except ImportError:
        raise BadInput(f"{scheme}:// needs a further package. Install it: pip install {_PACKAGES[scheme]}") from None
    try:
        yield store, key
    except PenchantError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise BadInput(f"The store refused {url}: {reason(error)}.") from None
    except Exception as error:
        raise Unavailable(f"{url} cannot be reached: {reason(error)}.") from None


def find_objects(url: str, is_table: Callable[[Sequence[str]], bool]) -> list[StoredObject]:
    """The objects that a key, a prefix or a glob names, in the order of their keys."""
    with store_of(url) as (store, key):
        is_glob = bool(re.search(r"[*\[]", key))
        found = store.glob(key, detail=True) if is_glob else store.find(key, detail=True)
    objects = [
        StoredObject(f"{url.partition('://')[0]}://{name}", facts["size"])
        for name, facts in sorted(found.items(), key=lambda entry: entry[0].split("/"))
        if facts["type"] == "file" and not name.endswith("/")
        if name == key or is_table(name.split("/")[-1:] if is_glob else name.removeprefix(key).strip("/").split("/"))
    ]
    if not objects:
        raise BadInput(f"There is no table file at {url}.", "data")
    return objects
