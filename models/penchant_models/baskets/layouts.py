"""The three layouts of input, each turned into pairs of a basket and an item."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import compress
from operator import call
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from penchant_models.arrays import Flags
from penchant_models.baskets.config import BasketsConfig
from penchant_models.errors import BadInput, Option
from penchant_models.frames import Frame, as_polars
from penchant_models.items import Codes, Items, encode, encode_items
from penchant_models.threads import spread, threads_for
from penchant_models.values import as_number, fold

Data: TypeAlias = Frame | Iterable[Iterable[str | int]]
_FEW_BASKETS = 10


@dataclass(frozen=True, slots=True)
class Pairs:
    basket_ids: pl.Series
    basket_of_row: Codes
    """For each row of the input."""
    baskets: Codes
    """For each entry of `items.codes`."""
    items: Items


def as_rows(data: Data, config: BasketsConfig) -> tuple[pl.DataFrame, BasketsConfig]:
    """`data` as a matrix or as order lines, which lists of items become, and the config that describes the result."""
    if not hasattr(data, "columns"):
        data = pl.DataFrame({"item": _lists(data)})
        config = config.model_copy(update={"layout": "lines", "item": "item"})
    named = (config.order, config.item, config.quantity, config.customer, config.date, config.weight)
    frame = as_polars(data, *named, config.item_name, config.item_category)
    if config.layout != "lines":
        return frame, config
    item, order = config.item or frame.columns[0], config.order or "basket number"
    if frame[item].dtype != pl.List:
        raise BadInput(f"With one basket per row, the column {item!r} must hold lists of items.", "item")
    numbered = frame if config.order else frame.with_row_index(order, offset=1)
    return numbered.explode(item), config.model_copy(update={"layout": "orders", "order": order, "item": item})


def order_pairs(frame: pl.DataFrame, config: BasketsConfig) -> Pairs:
    if config.order is None or config.item is None:
        field = "order" if config.order is None else "item"
        raise BadInput(f"Name the {field} column. The columns are: {', '.join(frame.columns)}.", field)
    if config.order == config.item:
        raise BadInput(f"The column {config.item!r} cannot be both the order and the item.", "item")
    jobs: list[Callable[[], Any]] = [partial(encode_items, frame[config.item]), partial(encode, frame[config.order])]
    items, (baskets, ids) = spread(call, jobs, threads_for(len(frame)))
    return Pairs(ids, baskets, baskets, items)


def matrix_pairs(frame: pl.DataFrame, config: BasketsConfig) -> Pairs:
    names = matrix_items(frame.columns, config)
    ignored = {name for name in names for text in config.ignore if fnmatchcase(fold(name), fold(text))}
    rows = [np.flatnonzero([] if name in ignored else _ticks(frame[name])) for name in names]
    basket_of_row, ids = encode(frame[config.order] if config.order else pl.int_range(1, len(frame) + 1, eager=True))
    items = encode_items(pl.Series(names))
    codes = np.repeat(items.codes, [len(ticked) for ticked in rows])
    return Pairs(ids, basket_of_row, basket_of_row[np.concatenate(rows)], replace(items, codes=codes))


def matrix_items(columns: list[str], config: BasketsConfig) -> list[str]:
    """Every column that the config gives no other meaning is an item."""
    roles = {config.order, config.customer, config.date, config.weight, *config.condition}
    if not (names := [name for name in columns if name not in roles]):
        raise BadInput("The matrix has no item columns.")
    return names


def _lists(baskets: Iterable[Iterable[str | int]]) -> pl.Series:
    lists = []
    for basket in baskets:
        if isinstance(basket, str) or not isinstance(basket, Iterable):
            raise BadInput(f"Give a frame, or a list of items for each basket, not {basket!r}.")
        lists.append([str(item) for item in basket if item is not None and item == item])
    return pl.Series(lists, dtype=pl.List(pl.String))


def _ticks(column: pl.Series) -> Flags:
    """The baskets that hold the item. A column of ids or totals is told from one of quantities by its lack of zeros."""
    values = column.drop_nulls().unique(maintain_order=True).to_list()
    numbers = [_quantity(value) for value in values]
    has_gaps = column.has_nulls() or not all(numbers)
    most = math.inf if has_gaps and len(values) < max(len(column), _FEW_BASKETS) else 1
    for value, number in zip(values, numbers, strict=True):
        if not 0 <= number <= most:
            raise BadInput(
                f"The column {column.name!r} holds {value!r}, but a matrix holds quantities, with 0 or nothing for "
                "an item that was not bought. If it is not an item, name it with "
                f"{Option('order')}, {Option('condition')} or {Option('ignore')}."
            )
    return column.is_in(list(compress(values, numbers))).fill_null(False).to_numpy()


def _quantity(value: object) -> float:
    try:
        return as_number(value) or 0
    except ValueError:
        return -1
