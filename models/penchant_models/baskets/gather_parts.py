"""From rows in parts to baskets in parts, which agree on one table of items."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter

import polars as pl

from penchant_models.baskets.baskets import with_fees
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.gather import account, condition_column, gather_part, item_table, purchases
from penchant_models.baskets.layouts import matrix_items
from penchant_models.baskets.sales import Sales
from penchant_models.frames import Frame
from penchant_models.items import encode_items
from penchant_models.parts import Parts

_ROWS = "\0rows"


def gather_parts(
    frames: Parts[pl.DataFrame], config: BasketsConfig, names: Frame | None = None
) -> tuple[Sales, dict[str, int]]:
    """As `gather`, for order lines or a matrix with an order column. No order may be in two parts."""
    columns = frames.map(lambda frame: frame.columns).reduce(itemgetter(0))
    items = frames.map(partial(_tally, config=config)).merged(lambda parts: _all_items(parts, columns, config, names))
    gathered = frames.map(lambda frame, all_items: gather_part(frame, config, all_items=all_items), items)
    sales = Sales(gathered.map(itemgetter(0)), items.fetch()[0])
    return sales, account(gathered.total(itemgetter(1)), has_purchases=any(sales.sizes))


def _tally(frame: pl.DataFrame, config: BasketsConfig) -> pl.DataFrame:
    """How many purchases have each spelling of an item, with each of its labels and conditions."""
    frame, _ = purchases(frame, config)
    labels = {name: frame[name] for name in (config.item, config.item_name, config.item_category) if name}
    labels |= {name: condition_column(frame, name, config) for name in config.condition}
    return pl.DataFrame(labels).group_by(list(labels)).len(_ROWS) if labels else pl.DataFrame({_ROWS: [len(frame)]})


def _all_items(
    tallies: Sequence[pl.DataFrame], columns: list[str], config: BasketsConfig, names: Frame | None
) -> pl.DataFrame:
    tally = pl.concat(tallies)
    if config.item:
        real = encode_items(tally[config.item], tally[_ROWS])
    else:
        real = encode_items(pl.Series(matrix_items(columns, config)))
    return with_fees(item_table(real, tally, config, names, tally[_ROWS])[0], config.keep)
