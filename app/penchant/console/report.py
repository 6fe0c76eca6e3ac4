"""A model's page as one HTML file, which needs no server and fetches nothing."""

from penchant.console.areas import model_context
from penchant.console.assets import STYLESHEETS, asset, policy_hash
from penchant.console.rendering import render
from penchant.operations.installation import Installation


def report(installation: Installation, name: str, number: int | None = None) -> str:
    styles = _text(*STYLESHEETS)
    scripts = [_text("plotly.min.js"), _text("plots.js")]
    context = model_context(installation, name, number)
    return render("models/report.html", styles=styles, scripts=scripts, hashes=map(policy_hash, scripts), **context)


def _text(*names: str) -> str:
    return "\n".join(asset(name).path.read_text("utf-8") for name in names)
