"""Whether arms were given at random, and which columns the arm itself changed.

In a randomised test nothing that was known beforehand differs between the arms. A column that does differ either came
afterwards, and is left out, or helped to choose the arm, and then effects cannot be told from that choice. Values
cannot say which. A column counts as having come afterwards if it gives the metric away, is empty for the whole
control, or is named like an outcome.
"""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
import xgboost as xgb
from numpy.typing import NDArray
from scipy.special import chdtrc

from penchant_models.arrays import Floats
from penchant_models.errors import BadInput, Option
from penchant_models.experiments.columns import numbers
from penchant_models.propensity.boosting import feature_types
from penchant_models.propensity.columns import encode
from penchant_models.propensity.features import Schema
from penchant_models.propensity.leaks import suspect
from penchant_models.propensity.screening import words_of
from penchant_models.uplift.config import UpliftConfig

NOT_RANDOM = 1e-4
"""How often a test that was randomised is refused."""
CHANGED = 0.01
"""The p-value at which a column that is named like an outcome counts as changed."""
_BINS, _MIN_BIN_ROWS, _PROBED_ROWS, _NAMED = 10, 50, 20_000, 5
_DEEDS = (
    r"(visit(?!or)|click|open|view|conver|purchas|order|spend|revenue|sale|amount|basket|cart|checkout|redeem|redempt"
    r"|coupon|discount|respon|retain|retention|churn|cancel|unsub|sign ?up|expos|impression|deliver)"
)
_MEASURES = r"(flag|yn|count|cnt|total|sum|value|amt|rate|pct|usd|eur|gbp|d|days|h|w|[dhw]?\d+[dhw]?)"
_OUTCOME = re.compile(rf"\b({_DEEDS}\w*( {_MEASURES})*$|{_DEEDS}\w*ed\b|(bought|spent|sent|after|post)\b)")
"""A deed that ends the name, as in `order_value` but not `sales_channel`, or one in the past tense."""
_EARLIER = re.compile(r"\b(prior|prev|previous|past|pre|before|last|hist|history|historic|lifetime|since|recency)\b")


class Assignment(NamedTuple):
    """Each row's arm, and the chance that it had of getting that arm."""

    arms: NDArray[np.intp]
    chances: Floats

    def surprise(self, arm: int) -> Floats:
        """For each row, a number whose mean is 0 among any rows that were picked without knowing the arms."""
        return np.asarray((self.arms == arm) / self.chances - 1)


def assign(
    given: NDArray[np.intp], arms: tuple[str, ...], logged: pl.Series | None, draws: NDArray[np.intp]
) -> tuple[Assignment, Assignment]:
    """The assignment of all rows, and that of the rows `draws`, which are independent of each other."""
    if logged is None:
        every, drawn = (Assignment(own, (np.bincount(own) / len(own))[own]) for own in (given, given[draws]))
        return every, drawn
    chances = _read_chances(given, arms, logged, draws)
    return Assignment(given, chances), Assignment(given[draws], chances[draws])


def named_like_outcome(feature: str) -> bool:
    words = words_of(feature)
    return bool(_OUTCOME.search(words)) and not _EARLIER.search(words)


def _read_chances(given: NDArray[np.intp], arms: tuple[str, ...], logged: pl.Series, draws: NDArray[np.intp]) -> Floats:
    """Each row's chance of its own arm. Of two arms, a column that holds the second's chance is understood too."""
    chances = numbers(logged).to_numpy()
    if not ((chances > 0) & (chances < 1)).all():
        raise BadInput(f"Every row needs a {logged.name} above 0 and below 1, such as 0.25.", "probability")

    def misfit(reading: Floats) -> float:
        surprises = (Assignment(given[draws], reading[draws]).surprise(arm) for arm in range(len(arms)))
        return max(float(each.sum() ** 2 / (each @ each)) for each in surprises)

    best = min([chances, np.where(given, chances, 1 - chances)][: 1 + (len(arms) == 2)], key=misfit)
    if chdtrc(1, misfit(best)) < NOT_RANDOM / len(arms):
        counts = ", ".join(f"{arm} {rows:,}" for arm, rows in zip(arms, np.bincount(given), strict=True))
        raise BadInput(
            f"The arms' sizes ({counts}) do not fit the chances in {logged.name}. It must hold each row's chance of "
            "the arm that it got, and no rows may have been filtered out by their arm.",
            "probability",
        )
    return best


def changed_by_arm(
    schema: Schema, values: pl.DataFrame, assignment: Assignment, outcomes: Floats, config: UpliftConfig
) -> dict[str, str]:
    """The features that came after the arm, each with the reason. Raises BadInput if any other tells the arms apart."""
    matrix, kept = encode(schema, values), {schema.renamed.get(column, column) for column in config.keep}
    changed, telling, probed = {}, [], slice(_PROBED_ROWS)
    bought = outcomes[probed] > np.median(outcomes[probed]) if outcomes.all() else outcomes[probed] != 0
    rows = np.arange(len(bought), dtype=np.uint64)
    for feature, column in zip(schema.features, matrix.T, strict=True):
        p_value, is_outcome = _p_value(column, feature.kind == "category", assignment), named_like_outcome(feature.name)
        leak = (
            suspect(values[feature.name][probed], bought, np.ones(len(rows)), rows) if 0 < bought.mean() < 1 else None
        )
        if feature.name not in kept and leak and leak.leaks and (is_outcome or not outcomes.all()):
            changed[feature.name] = f"gives {config.metric} away: {leak.reason}"
        elif feature.name not in kept and p_value < CHANGED and (is_outcome or _is_blank(column, assignment)):
            changed[feature.name] = "the arm changed it, so it came afterwards"
        elif feature.name not in kept and is_outcome and feature.kind != "category" and _implies(column, outcomes):
            changed[feature.name] = f"never comes without {config.metric}, so it came afterwards"
        elif p_value < NOT_RANDOM / len(schema.features):
            telling.append((p_value, feature.name))
    earlier = [place for place, name in enumerate(schema.names) if name not in changed]
    if telling or (earlier and _trees_tell_arms(schema, matrix, earlier, assignment)):
        raise _not_random([name for _, name in sorted(telling)])
    return changed


def _not_random(telling: list[str]) -> BadInput:
    """The refusal that names the columns which tell the arms apart, the plainest first."""
    named = ", ".join(telling[:_NAMED]) or "a combination of the columns"
    more = f" and {len(telling) - _NAMED} more" * (len(telling) > _NAMED)
    return BadInput(
        f"The arms were not given at random: {named}{more} {'tell' if telling[1:] else 'tells'} them apart. If the "
        f"chances were logged, name their column with {Option('probability')}. Leave a column out with "
        f"{Option('drop', telling[0] if len(telling) == 1 else None)} only if it was filled in after the arm was "
        "given: without one that helped to choose the arm, the effects would be wrong.",
        "arm",
    )


def _implies(column: NDArray[np.float32], outcomes: Floats) -> bool:
    """Whether every row with some of the column has some of the outcome, as chance would not have it."""
    among = outcomes[np.nan_to_num(column) != 0]
    return bool(among.all() and np.mean(outcomes != 0) ** len(among) < NOT_RANDOM)


def _is_blank(column: NDArray[np.float32], assignment: Assignment) -> bool:
    return bool(np.isnan(column[assignment.arms == 0]).all())


def _p_value(column: NDArray[np.float32], is_category: bool, assignment: Assignment) -> float:
    """The p-value of a chi-square test that each arm has its share of every level, or every tenth, of the column."""
    known = column[~np.isnan(column)]
    cuts = np.unique(known if is_category else np.quantile(known[:_PROBED_ROWS], np.linspace(0, 1, _BINS + 1)))
    # A cut is a bin of its own, since a value such as zero often stands apart from its neighbours.
    bins = cuts.searchsorted(column, "left") + cuts.searchsorted(column, "right")
    bins[np.isnan(column)] = 2 * len(cuts) + 1
    bins[np.bincount(bins)[bins] < _MIN_BIN_ROWS] = 2 * len(cuts) + 2
    sizes, p_values = np.bincount(bins), []
    for arm in range(assignment.arms.max() + 1):
        surprise = assignment.surprise(arm)
        variances = np.maximum(np.bincount(bins, surprise**2), sizes * surprise.var())
        statistic = (np.bincount(bins, surprise)[sizes > 0] ** 2 / variances[sizes > 0]).sum()
        p_values.append(chdtrc(np.count_nonzero(sizes), statistic))
    return float(min(p_values) * len(p_values))


def _trees_tell_arms(schema: Schema, matrix: NDArray[np.float32], used: list[int], assignment: Assignment) -> bool:
    """Whether trees that learned from half of some rows predict who of the other half was in the control."""
    rows = np.random.default_rng(0).permutation(len(matrix))[:_PROBED_ROWS]
    learning, testing = np.array_split(rows, 2)
    surprise, types = assignment.surprise(0), np.take(feature_types(schema), used).tolist()
    binned = xgb.QuantileDMatrix(
        matrix[learning][:, used], surprise[learning], feature_types=types, enable_categorical=True, max_bin=32
    )
    parameters = {"max_depth": 4, "min_child_weight": _MIN_BIN_ROWS, "max_bin": 32, "base_score": 0, "nthread": 1}
    agreement = xgb.train(parameters, binned, 10).inplace_predict(matrix[testing][:, used]) * surprise[testing]
    return bool(agreement.sum() > 0 and chdtrc(1, agreement.sum() ** 2 / (agreement @ agreement)) < NOT_RANDOM)
