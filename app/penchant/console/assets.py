"""The stylesheet and the scripts. Plotly's is the one that its Python package installs."""

import base64
import gzip
import hashlib
import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path

from penchant.domain.errors import NotFound

STYLESHEETS = ("base.css", "ui.css", "pages.css")


@dataclass
class Asset:
    path: Path

    @cached_property
    def stamp(self) -> str:
        """Goes in its address, so that browsers may keep it until it changes."""
        return f"{self.path.stat().st_mtime_ns:x}"

    @cached_property
    def compressed(self) -> bytes:
        return gzip.compress(self.path.read_bytes(), 1)


def asset(name: str) -> Asset:
    if name not in _assets():
        raise NotFound("There is no such file.")
    return _assets()[name]


def policy_hash(inline: str) -> str:
    """How a content security policy names an inline script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"


def plotly_styles() -> list[str]:
    """The style elements that plotly.js adds to a page: one that it fills rule by rule, and the one for its maps."""
    maps = re.findall(rb"textContent=`(\.maplibregl[^`]*)`", asset("plotly.min.js").path.read_bytes())
    return ["", *map(bytes.decode, maps)]


@cache
def _assets() -> dict[str, Asset]:
    plotly = find_spec("plotly")  # found, but never imported
    assert plotly
    assert plotly.origin
    script = Path(plotly.origin).with_name("package_data") / "plotly.min.js"
    return {path.name: Asset(path) for path in [script, *Path(__file__).with_name("static").iterdir()]}
