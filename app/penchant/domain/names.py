"""The names that users give to models, audiences, placements and experiments."""

import re
import zlib
from typing import Annotated

from pydantic import AfterValidator

from penchant_models.errors import BadInput

MAX_NAME_LENGTH = 128


def checked_name(name: str) -> str:
    """`name`, if it can stand in a URL path and a terminal."""
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable() or re.search(r"[/\\]|^[ .]| $", name):
        raise BadInput(
            f"{name[:MAX_NAME_LENGTH]!r} cannot be a name: use 1 to {MAX_NAME_LENGTH} printable characters, "
            "without slashes, outer spaces or a leading dot.",
            "name",
        )
    return name


Name = Annotated[str, AfterValidator(checked_name)]


def with_suffix(name: str, suffix: str) -> str:
    """A name made from another. If it would be too long, a digest stands for the end of `name`, to keep it distinct."""
    if len(name + suffix) > MAX_NAME_LENGTH:
        suffix = f"~{zlib.crc32(name.encode()):08x}{suffix}"
    return name[: MAX_NAME_LENGTH - len(suffix)] + suffix
