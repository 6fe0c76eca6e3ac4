"""Templates, and the addresses and formats that they use. Every value is escaped."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from urllib.parse import quote, urlencode

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined

from penchant.console.assets import STYLESHEETS, asset
from penchant.console.figures.theme import number
from penchant.console.rights import may
from penchant.domain.stamps import stamp_of
from penchant_models.errors import Option, worded
from penchant_models.summary import counted, shown

ROOT = "/console"
_LABELS = {
    "drop": "Columns to use",
    "target": "Outcome",
    "offer": "Item to offer",
    "missing": "Word for a missing value",
    "decimal": "Decimal mark",
    "sd": "Standard deviation",
}


def url(*parts: object, **query: object) -> str:
    """`url("models", name, version=2)`. A parameter that is None or empty is left out."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    path = "/".join([ROOT, *(quote(str(part), safe="") for part in parts or [""])])
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def render(template: str, /, **context: object) -> str:
    return _templates.get_template(template).render(context)


def label_of(field: str) -> str:
    """A field's label, unless its form has one of its own."""
    return _LABELS.get(field) or field.replace("_", " ").capitalize()


def as_setting(option: Option, labels: Mapping[str, str] | None = None) -> str:
    """An option as the console's forms label it. `labels` are those of one form."""
    label = (labels or {}).get(option.field) or label_of(option.field)
    return f"“{label}”" + ("" if option.value is None else f" {option.value}")


def in_settings(text: str, labels: Mapping[str, str] | None = None) -> str:
    return worded(text, partial(as_setting, labels=labels))


def _static(name: str) -> str:
    return url("static", name, v=asset(name).stamp)


def _percent(share: float | None, decimals: int = 1) -> str:
    return shown(share, f".{decimals}%")


def _plain(figure: float | None, times: int = 1) -> str:
    """Spells a figure as one would type it: 2.0 is 2, and None is nothing."""
    return "" if figure is None else f"{figure * times:.12g}"


def _moment(at: datetime | None) -> str:
    return "–" if at is None else f"{at.astimezone(UTC):%d %b %Y, %H:%M} UTC".lstrip("0")


def _json(value: object) -> str:
    return orjson.dumps(value).decode()


_templates = Environment(
    loader=PackageLoader("penchant.console"),
    extensions=["jinja2.ext.do"],
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(shown=shown, percent=_percent, plain=_plain, number=number, counted=counted)
_templates.filters.update(moment=_moment, json=_json, stamp=stamp_of, label=label_of, in_settings=in_settings)
_templates.globals.update(url=url, may=may, static=_static, stylesheets=STYLESHEETS)
_templates.globals.update({name: _templates.get_template(f"{name}.html").module for name in ("ui", "form")})
