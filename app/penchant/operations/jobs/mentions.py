"""Finds the uploads and job messages that an erasure must take: those that may name the person."""

import re
import tempfile
from collections.abc import Collection
from pathlib import Path

from penchant.domain.errors import NotFound
from penchant.domain.people import ID_COLUMNS, UNMISTAKABLE_LENGTH
from penchant.operations.installation import Installation
from penchant.operations.jobs import uploads
from penchant_models.errors import BadInput
from penchant_models.values import as_id

_NOT_PEOPLE = ("order", "item", "quantity", "price", "amount", "date", "rating", "stock", "margin", "fee", "weight")


def quotes(text: str, ids: Collection[str]) -> bool:
    """Whether one of the ids stands in the text. A short one must be a whole word: 42 is not in 100142 or 1,042.5."""
    return any(
        one.lower() in text.lower()
        and (
            len(one) >= UNMISTAKABLE_LENGTH or re.search(rf"(?i)(?<![^\W_])(?<!\d[.,]){re.escape(one)}(?![^\W_])", text)
        )
        for one in ids
    )


def may_hold(installation: Installation, upload_id: str, ids: Collection[str]) -> bool:
    """False only of a file that was read whole, which a workbook with its other sheets never is.

    An id that is a short number could as well be an order or a price, so it counts only as the whole of a cell, in a
    column that may hold people.
    """
    from penchant.tables.files import find_files
    from penchant.tables.reader import open_table

    numbers = {one for one in ids if one.isdigit() and len(one) < UNMISTAKABLE_LENGTH}
    words = set(ids) - numbers
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = uploads.fetch(installation, upload_id, Path(folder))
            if any(file.is_workbook for file in find_files(str(path), None)):
                return True
            table = open_table(str(path))
            people = _columns_of_people(table.columns)
            if any(quotes(name, words) or as_id(name) in numbers for name in [path.stem, *table.columns]):
                return True
            return any(
                quotes(cell, words) or (column.name in people and as_id(cell) in numbers)
                for batch in table.batches(dict.fromkeys(table.columns, "text"))
                for column in batch
                for cell in column.filter(column.str.contains_any(list(ids))).unique()
            )
    except (BadInput, NotFound):
        return True


def _columns_of_people(columns: list[str]) -> set[str]:
    """If no header names a customer, a training may have been given any column that has no other role."""
    from penchant.tables.roles import candidates

    if candidates("customer", columns):
        return {name for role in ID_COLUMNS for column in columns for name in candidates(role, [column])}
    return set(columns).difference(*(candidates(role, columns) for role in _NOT_PEOPLE))
