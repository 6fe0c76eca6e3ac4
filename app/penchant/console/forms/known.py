"""Checks the items and category values that were typed in a form against those that are known."""

from typing import Annotated

from fastapi import Depends, Request

from penchant.console.access import Admin
from penchant.console.forms.fields import Fields, Sent
from penchant.operations.known_items import KnownItems, unknown_values

_ITEM_FIELDS = ("pinned", "cart", "viewing")
_CATEGORY_FIELDS = ("categories", "excluded_categories")
_MOST_CHECKED = 200


async def _known(request: Request, admin: Admin) -> KnownItems:
    engine = request.app.state.engine
    await engine.watcher.catch_up()
    return KnownItems(admin, engine.snapshot)


Known = Annotated[KnownItems, Depends(_known)]


def _recognised(form: Sent, known: Known) -> tuple[Fields, list[str]]:
    def typed(names: tuple[str, ...]) -> list[str]:
        return list(dict.fromkeys(text for name in names for text in form.many(name)))[:_MOST_CHECKED]

    ids, notes = known.resolve(items := typed(_ITEM_FIELDS))
    meant = dict(zip(items, ids, strict=True))
    pairs = [(name, meant.get(text.strip(), text) if name in _ITEM_FIELDS else text) for name, text in form.pairs]
    if categories := typed(_CATEGORY_FIELDS):
        notes += unknown_values("category", categories, known.categories())
    return Fields(pairs), notes


Recognised = Annotated[tuple[Fields, list[str]], Depends(_recognised)]
"""What a form sent, with its id for each item that was typed by name; and a note on each value that is unknown."""
