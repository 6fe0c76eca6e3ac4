"""A catalogue item as the fields of a form, and back."""

from contextlib import suppress

import orjson

from penchant.console.forms.fields import Fields, checked
from penchant.domain.catalogue import Attribute, Item
from penchant_models.errors import BadInput
from penchant_models.values import fold

_CLEARABLE = ("name", "category", "price", "margin", "stock", "url", "image")


def attribute_text(value: Attribute | None) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def shown_item(form: Fields) -> Item | None:
    """The item as the page showed it, or None for a new one."""
    return Item.model_validate_json(text) if (text := form.one("was")) else None


def wanted_item(form: Fields, was: Item | None) -> Item:
    """Names only the fields that the form has. One that was emptied is cleared."""
    asked = [name for name in _CLEARABLE if form.raw(name)]
    values = dict.fromkeys(asked) | form.given(*asked) | form.shares("margin")
    values |= {"item": was.item if was else form.one("item") or "", "hidden": not form.one("visible")}
    if form.one("whole"):
        values |= {"sensitive": bool(form.one("sensitive")), "attributes": _attributes(form, was)}
    return checked(Item, values)


def _attributes(form: Fields, was: Item | None) -> dict[str, object]:
    """Those that were added, changed or removed."""
    before, typed = was.attributes if was else {}, dict[str, str]()
    for name, text in zip(map(fold, form.raw("field")), form.raw("text"), strict=False):
        if name in typed or (text and not name):
            raise BadInput(f"Two attributes are named {name!r}." if name else f"Name the attribute {text[:40]!r}.")
        if text:
            typed[name] = text
    changed = {name: text for name, text in typed.items() if name not in before or text != attribute_text(before[name])}
    return dict.fromkeys(before.keys() - typed.keys()) | {name: _typed(text) for name, text in changed.items()}


def _typed(text: str) -> object:
    with suppress(orjson.JSONDecodeError):
        if isinstance(value := orjson.loads(text), int | float | list):
            return value
    return text
