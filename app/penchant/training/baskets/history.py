"""A file of baskets in any layout, as the order lines that its version keeps."""

import polars as pl

from penchant.training.baskets.options import Options
from penchant.training.order_lines import keep
from penchant.training.run import Run
from penchant_models.baskets.layouts import matrix_pairs


def keep_baskets(run: Run[Options], rows: pl.DataFrame, settled: Options) -> None:
    """`settled` names the columns of `rows`. A whole number as the `order` is no id, and matches no other."""
    weight = {"weight": settled.weight} if settled.weight else {}
    if run.options.layout == "orders":
        keep(run, rows.with_columns(**weight))
    elif run.options.layout == "lines":
        run.history.add(rows.select(order="line", item="value"))
    else:
        pairs = matrix_pairs(rows, settled)
        facts = {"customer_id": settled.customer, "date": settled.date, **weight}
        facts |= {name: name for name in settled.condition if name in rows}
        of_basket = pl.DataFrame(
            {"order": pairs.basket_of_row} | {own: rows[name] for own, name in facts.items() if name}
        )
        items = pl.DataFrame({"order": pairs.baskets, "item": pairs.items.spellings.gather(pairs.items.codes)})
        run.history.add(items.join(of_basket.unique("order", keep="first"), "order", maintain_order="left"))
