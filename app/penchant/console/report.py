"""A model's page as one HTML file, which needs no server and fetches nothing."""

import base64
import hashlib

from penchant.console.areas import model_context
from penchant.console.assets import asset
from penchant.console.rendering import render
from penchant.operations.installation import Installation


def report(installation: Installation, name: str, number: int | None = None) -> str:
    styles = _text("base.css", "parts.css", "models.css")
    scripts = [_text("plotly.min.js"), _text("plots.js")]
    context = model_context(installation, name, number)
    return render("report.html", styles=styles, scripts=scripts, hashes=map(_hash, scripts), **context)


def _text(*names: str) -> str:
    return "\n".join(asset(name).path.read_text("utf-8") for name in names)


def _hash(script: str) -> str:
    """How a content security policy names an inline script."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
