"""Which rows bought, and how much each row counts."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.errors import BadInput, Option
from penchant_models.propensity.columns import normalise, spellings
from penchant_models.propensity.config import PropensityConfig
from penchant_models.values import FLAG_WORDS, as_category

MAX_UNFOLDED_ROWS = 300_000
"""Totals become one row a visit up to here. Beyond, a row stands for several visits, and intervals err wide."""


@dataclass(frozen=True, slots=True)
class Examples:
    frame: pl.DataFrame
    bought: NDArray[np.bool_]
    weights: NDArray[np.float64]
    notes: tuple[str, ...] = ()

    def take(self, rows: NDArray[np.intp]) -> "Examples":
        return Examples(self.frame[rows], self.bought[rows], self.weights[rows], self.notes)


def label(frame: pl.DataFrame, config: PropensityConfig) -> Examples:
    """The rows whose outcome is known and whose weight is above zero. The notes count the others."""
    if frame.is_empty():
        raise BadInput("The data has no rows.")
    outcome = read_outcome(frame, config)
    if config.positive is not None and not outcome.sum():
        raise BadInput(
            f"No row has the value {config.positive!r}. {_values_of(frame[config.target])}", field="positive"
        )
    examples = label_part(frame, outcome, config, blanks_mean_no(outcome, config))
    if examples.frame.is_empty():
        raise BadInput(f"No row is left to learn from. {' '.join(examples.notes)} {_values_of(frame[config.target])}")
    if examples.bought.all() or not examples.bought.any():
        who = "Every row" if examples.bought.any() else "No row"
        raise BadInput(
            f"{who} counts as a purchase, so there is nothing to learn. {_values_of(frame[config.target])} "
            f"Name the value that means a purchase with {Option('positive')}.",
            field="target",
        )
    return examples


def blanks_mean_no(outcome: pl.Series, config: PropensityConfig) -> bool:
    """Whether only purchases are written down."""
    return (outcome > 0).all() and not config.trials


def label_part(frame: pl.DataFrame, outcome: pl.Series, config: PropensityConfig, blanks_are_no: bool) -> Examples:
    """As `label`, without the refusals that only the whole of the data can deserve."""
    notes = []
    if outcome.has_nulls() and blanks_are_no:
        notes.append(f"{outcome.null_count():,} rows with no {config.target} count as no purchase.")
        outcome = outcome.fill_null(0)
    weights = _sizes(frame[config.weight]) if config.weight else np.ones(len(frame))
    visits = _sizes(frame[config.trials]) if config.trials else np.ones(len(frame))
    known, counts = outcome.is_not_null().to_numpy(), weights * visits > 0
    for skipped, lacking in (~known, config.target), (known & ~counts, config.weight or config.trials):
        if skipped.any():
            notes.append(f"Skipped {skipped.sum():,} rows with no {lacking}.")

    amounts = outcome.fill_null(0).to_numpy()
    examples = Examples(frame, amounts > 0, weights, tuple(notes))
    usable = np.flatnonzero(known & counts)
    if len(usable) < len(frame):
        examples = examples.take(usable)
    return _unfold(examples, amounts[usable], visits[usable], config) if config.trials and len(usable) else examples


def read_outcome(frame: pl.DataFrame, config: PropensityConfig) -> pl.Series:
    """Reads the outcome, which is above zero for a purchase, and null where it is not known."""
    target = frame[config.target]
    if config.positive is not None:
        wanted = as_category(config.positive)
        if target.dtype == pl.Boolean:
            wanted = as_category(FLAG_WORDS.get(wanted or "", {"1": True, "0": False}.get(wanted or "", wanted)))
        return (normalise(target, "category") == (wanted or "")).cast(pl.Float64)
    try:
        return normalise(target, "flag")
    except BadInput:
        raise BadInput(
            f"The target is neither yes/no nor a number. {_values_of(target)} "
            f"Name the value that means a purchase with {Option('positive')}.",
            field="target",
        ) from None


def _values_of(column: pl.Series) -> str:
    counts = spellings(column).drop_nulls().alias("value").value_counts()
    values = counts.sort("count", "value", descending=[True, False])["value"]
    listed = ", ".join(values.head(8)) + (f" and {len(values) - 8:,} more" if len(values) > 8 else "")
    return f"{column.name} holds {listed or 'no values'}."


def _sizes(column: pl.Series) -> NDArray[np.float64]:
    sizes = normalise(column, "number").fill_null(0).to_numpy()
    if sizes.min() < 0:
        raise BadInput(f"{column.name} cannot be negative, but holds {sizes.min():g}.", field=column.name)
    return sizes


def _unfold(
    totals: Examples, orders: NDArray[np.float64], visits: NDArray[np.float64], config: PropensityConfig
) -> Examples:
    """The visits behind rows that are totals, so that they train and are measured as the raw log would be."""
    notes = [*totals.notes, f"{len(orders):,} rows of totals stand for {visits.sum():,.0f} visits."]
    if orders.min() < 0 or orders.sum() >= visits.sum():
        raise BadInput(
            f"{config.target} must count purchases out of {config.trials}, but runs from {orders.min():g} to "
            f"{orders.max():g}, and adds up to {orders.sum():,.0f} out of {visits.sum():,.0f}.",
            field="trials",
        )
    if over := (orders > visits).sum():
        notes.append(f"{config.target} is capped at {config.trials}, which it exceeds in {over:,} of the rows.")
        orders = np.minimum(orders, visits)
    counts = np.concatenate([orders, visits - orders])
    # Buyers are usually few, so each outcome gets its own half of the rows.
    per_row = [max(1, math.ceil(2 * side.sum() / MAX_UNFOLDED_ROWS)) for side in np.split(counts, 2)]
    if visits.sum() <= MAX_UNFOLDED_ROWS:
        per_row = [1, 1]
    copies = np.ceil(counts / np.repeat(per_row, len(orders))).astype(np.intp)
    source = np.repeat(np.arange(len(counts)), copies)
    rows = source % len(orders)
    weights = totals.weights[rows] * counts[source] / copies[source]
    return Examples(totals.frame[rows], source < len(orders), weights, tuple(notes))
