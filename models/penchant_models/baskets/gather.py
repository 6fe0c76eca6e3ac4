"""From a caller's rows to baskets: which rows are purchases, and what is known of each item and basket."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
from numba import uint64

from penchant_models.baskets.baskets import Baskets, Counts, find_items, with_fees
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.layouts import Data, Pairs, as_rows, matrix_pairs, order_pairs
from penchant_models.compiling import kernel
from penchant_models.errors import BadInput
from penchant_models.frames import Frame, as_polars
from penchant_models.items import MISSING, Codes, Items, commonest, encode, encode_items
from penchant_models.times import as_times
from penchant_models.values import as_category, fold

DATE_PARTS = ("month", "weekday", "hour")


def gather(data: Data, config: BasketsConfig, names: Frame | None = None) -> tuple[Baskets, dict[str, int]]:
    """The baskets, and how many rows were left out for each reason.

    `names` has a column `item` and either or both of `name` and `category`.
    """
    baskets, left_out = gather_part(data, config, names)
    reasons = account(left_out, has_purchases=bool(baskets.sizes.any()))
    return replace(baskets, items=with_fees(baskets.items, config.keep)), reasons


def gather_part(
    data: Data, config: BasketsConfig, names: Frame | None = None, all_items: pl.DataFrame | None = None
) -> tuple[Baskets, Counter[str]]:
    """Where `data` is one part of the rows, `all_items` are those of the whole, from `item_table`."""
    frame, config = as_rows(data, config)
    frame, left_out = purchases(frame, config)
    pairs = matrix_pairs(frame, config) if config.layout == "matrix" else order_pairs(frame, config)
    items, conditions = item_table(pairs.items, frame, config, names)
    owners, codes = pairs.baskets, pairs.items.codes
    if all_items is not None:
        places = np.append(items["id"].cast(pl.Enum(all_items["id"])).to_physical().cast(pl.Int32), np.int32(MISSING))
        items, codes, conditions = all_items, places[codes], [places[values] for values in conditions]
    left_out["no order or item"] = int(np.count_nonzero((owners == MISSING) | (codes == MISSING)))
    if config.ignore:
        real = items.filter(pl.col("feature").is_null())
        ignored = np.append(find_items(real, config.ignore, "ignore"), False)[codes]
        left_out["ignored items"] = int(ignored.sum())
        codes = np.where(ignored, np.int32(MISSING), codes)
    for values in conditions:
        owners, codes = np.concatenate([owners, pairs.basket_of_row]), np.concatenate([codes, values])
    starts, codes = _group(owners, codes, len(pairs.basket_ids), len(items))
    baskets = Baskets(starts, codes, items, _facts(pairs, frame, config))
    # A row of zeros in a matrix is a basket: someone who bought nothing. An order of ignored items is not.
    if config.layout != "matrix" and not baskets.sizes.all():
        baskets = baskets.only(baskets.sizes > 0)
    return baskets, left_out


def account(left_out: Counter[str], has_purchases: bool) -> dict[str, int]:
    """The reasons that left any row out. Refuses data of which nothing remains."""
    if not has_purchases:
        reasons = "".join(f" Left out as {reason}: {rows:,}." for reason, rows in (+left_out).items())
        raise BadInput(f"The data holds no purchases.{reasons}")
    return dict(+left_out)


def item_table(
    real: Items, frame: pl.DataFrame, config: BasketsConfig, names: Frame | None, repeats: pl.Series | None = None
) -> tuple[pl.DataFrame, list[Codes]]:
    """The real and virtual items, and each row's code for each condition. `repeats` are as in `encode_items`."""
    items, conditions = _describe(real, frame, config, names, repeats), list[Codes]()
    for name in dict.fromkeys(config.condition):
        values, virtual = _virtual_items(frame, name, config, items, repeats)
        items, conditions = pl.concat([items, virtual], how="diagonal"), [*conditions, values]
    return items, conditions


def condition_column(frame: pl.DataFrame, name: str, config: BasketsConfig) -> pl.Series:
    if name in (config.customer, config.order):
        raise BadInput(f"The column {name!r} holds ids, which cannot be conditions of a rule.", "condition")
    if name not in frame.columns and config.date and name in DATE_PARTS:
        part: pl.Series = getattr(frame[config.date].cast(pl.Datetime).dt, name)()
        return part.alias(name)
    return as_polars(frame, name)[name]


def purchases(frame: pl.DataFrame, config: BasketsConfig) -> tuple[pl.DataFrame, Counter[str]]:
    """The rows that are purchases inside the date window."""
    for field in ("quantity", "weight"):
        if (name := getattr(config, field)) and not frame[name].dtype.is_numeric():
            raise BadInput(f"The {field} column {name!r} must hold numbers.", field)
    faults = {}
    if config.quantity:
        faults = {"returns": pl.col(config.quantity) < 0, "quantity of zero": pl.col(config.quantity) == 0}
    if config.date:
        frame = frame.with_columns(as_times(frame[config.date]))
        day = pl.col(config.date).dt.date()
        if config.since or config.until:
            faults["outside the dates"] = ~day.is_between(config.since or day, config.until or day).fill_null(False)
    elif config.since or config.until or config.half_life_days:
        raise BadInput("A date window or a half-life needs a date column.", "date")
    left_out = Counter[str]()
    for reason, fault in faults.items():
        left_out[reason] = frame.select(fault.sum()).item()
        frame = frame.remove(fault) if left_out[reason] else frame
    return frame, left_out


def _describe(
    real: Items, frame: pl.DataFrame, config: BasketsConfig, names: Frame | None, repeats: pl.Series | None
) -> pl.DataFrame:
    """The table of items. A label in `names` wins over one in the order lines."""
    blank = pl.Series([None] * len(real.ids), dtype=pl.String)
    labels = {
        label: commonest(real.codes, frame[column], len(blank), repeats)
        if column and config.layout == "orders"
        else blank
        for label, column in (("name", config.item_name), ("category", config.item_category))
    }
    items = pl.DataFrame({"id": real.ids, "item": real.spellings, **labels, "feature": blank})
    if names is None:
        return items
    listed = as_polars(names, "item")
    known = encode_items(listed["item"])
    given = {label: commonest(known.codes, listed[label], len(known.ids)) for label in labels if label in listed}
    return items.update(pl.DataFrame({"id": known.ids, **given}), on="id")


def _virtual_items(
    frame: pl.DataFrame, name: str, config: BasketsConfig, items: pl.DataFrame, repeats: pl.Series | None
) -> tuple[Codes, pl.DataFrame]:
    """Each row's code for a `name=value` item, numbered after `items`, and the table of those items."""
    raw = encode_items(condition_column(frame, name, config), repeats)
    levels = encode_items(pl.Series([as_category(text) for text in raw.ids], dtype=pl.String))
    virtual = pl.DataFrame(
        {
            "id": f"{fold(name)}=" + levels.ids,
            "item": f"{name}=" + commonest(levels.codes, raw.spellings, len(levels.ids)),
        }
    ).with_columns(feature=pl.lit(fold(name)))
    if len(clashes := virtual.join(items, on="id", how="semi")):
        raise BadInput(f"{clashes['item'][0]!r} is both an item and a condition.", "condition")
    codes = np.append(levels.codes, np.int32(MISSING))[raw.codes]
    return np.where(codes == MISSING, codes, codes + len(items)), virtual


def _facts(pairs: Pairs, frame: pl.DataFrame, config: BasketsConfig) -> pl.DataFrame:
    """Each basket's id, its first known customer, its latest date and its weight."""
    facts = pl.DataFrame({"basket": pairs.basket_ids})
    wanted = {}
    if config.customer:
        wanted["customer"] = pl.col(config.customer).first(ignore_nulls=True)
    if config.date:
        wanted["date"] = pl.col(config.date).max()
    if config.weight:
        wanted |= {"weight": pl.col(config.weight).max(), "least weight": pl.col(config.weight).min()}
    if not wanted:
        return facts
    found = frame.group_by(pl.Series("basket code", pairs.basket_of_row)).agg(**wanted)
    facts = facts.hstack(found.filter(pl.col("basket code") != MISSING).sort("basket code").drop("basket code"))
    if config.customer:
        codes, customers = encode(facts["customer"])
        facts = facts.with_columns(customer=customers.extend_constant(None, 1).gather(codes))
    return _checked_weights(facts) if config.weight else facts


def _checked_weights(facts: pl.DataFrame) -> pl.DataFrame:
    weight = pl.col("weight").cast(pl.Float64)
    sound = weight.is_finite() & (weight >= 0) & (pl.col("weight") == pl.col("least weight"))
    if len(unsound := facts.filter(~sound.fill_null(False))):
        basket = unsound["basket"][0]
        raise BadInput(f"Basket {basket!r} needs one weight, zero or more, the same on each of its lines.", "weight")
    return facts.with_columns(weight).drop("least weight")


@kernel
def _group(owners: Codes, codes: Codes, baskets: int, items: int) -> tuple[Counts, Codes]:
    """A counting sort of `codes` by basket, which drops missing entries and an item's repeats within a basket."""
    ends = np.zeros(baskets + 1, np.uint32)
    for line in range(len(codes)):
        if owners[line] != MISSING and codes[line] != MISSING:
            ends[uint64(owners[line] + 1)] += 1
    for basket in range(baskets):
        ends[basket + 1] += ends[basket]
    grouped = np.empty(ends[baskets], np.int32)
    for line in range(len(codes)):
        if owners[line] != MISSING and codes[line] != MISSING:
            place = ends[uint64(owners[line])]
            grouped[place], ends[uint64(owners[line])] = codes[line], place + 1

    starts = np.zeros(baskets + 1, np.int64)
    last_seen_in = np.full(items, MISSING, np.int32)
    begin, kept = np.uint32(0), 0
    for basket in range(baskets):
        for place in range(uint64(begin), uint64(ends[basket])):
            code = grouped[uint64(kept)] = grouped[place]
            kept += last_seen_in[uint64(code)] != basket
            last_seen_in[uint64(code)] = basket
        begin, starts[basket + 1] = ends[basket], kept
    return starts, grouped[:kept]
