"""A single look at the table of a finished test."""

import operator
from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from typing import Literal

import numpy as np
import polars as pl

from penchant_models.errors import BadInput
from penchant_models.experiments import columns
from penchant_models.experiments.config import MAX_ARMS, AnalysisConfig
from penchant_models.experiments.difference import difference
from penchant_models.experiments.extremes import capped
from penchant_models.experiments.moments import Moments
from penchant_models.experiments.report import Analysis, ArmAgainstArm, Effect, Slice, TestedComparison, Verdict
from penchant_models.experiments.sample_ratio import sample_ratio
from penchant_models.experiments.verdicts import comparison_fields, conclude
from penchant_models.frames import Frame, as_polars
from penchant_models.values import as_category

MAX_LEVELS, _MAX_FRACTIONS = 50, 10
MAX_CROSSOVERS = 0.05
"""The share of visitors that may be in two arms before it is clear that visitors were not what was randomised."""
COVARIATE_ALARM = 1e-5
MOST_UNRECORDED = 0.25
"""Past this share, blank rows are taken for visitors who did nothing."""


def analyze(data: Frame, config: AnalysisConfig) -> Analysis:
    notes: list[str] = []
    units = _units(_rows(data, config, notes), config, notes)
    weights = _weights(sorted(units["arm"].unique()), config)
    control, *arms = weights
    extreme = capped(config.metric, units["y"].to_numpy()) if config.cap and not config.day else None
    if extreme:
        units = units.with_columns(pl.col("y").clip(-extreme.cap, extreme.cap))
    sums = {arm: _moments(units, arm) for arm in weights}
    ratio = sample_ratio([side.n for side in sums.values()], list(weights.values()))
    comparisons = _compare(sums, config, trusted=ratio.status != "alarm")
    if config.covariate:
        _refuse_affected_covariate(sums, control, config.covariate)
    if ratio.status == "alarm" and not config.weights:
        notes.append(_why_uneven(sums))
    verdict, winner, reason = conclude(comparisons, ratio, _sign(config))
    unit: Literal["row", "visitor", "day"] = "day" if config.day else "visitor" if config.visitor else "row"
    return Analysis(
        metric=config.metric,
        control=control,
        unit=unit,
        visitors={arm: int(side.n) for arm, side in sums.items()},
        sample_ratio_p=ratio.p,
        sample_ratio=ratio,
        confidence=1 - 2 * config.tail(1),
        verdict=verdict,
        winner=winner,
        reason=reason,
        comparisons=comparisons,
        between_arms=_between_arms(sums, config),
        breakdown=_breakdown(units, control, arms, config),
        capped=[extreme] if extreme else [],
        notes=notes,
    )


def _sign(config: AnalysisConfig) -> int:
    return -1 if config.lower_is_better else 1


def _rows(data: Frame, config: AnalysisConfig, notes: list[str]) -> pl.DataFrame:
    """The table under fixed names: arm, y, x, unit, and by0, by1 and so on."""
    if config.visitor and config.day:
        raise BadInput("Either visitors or days were randomised: name one of the two columns.", "day")
    if config.metric in (config.arm, config.covariate):
        raise BadInput(f"{config.metric!r} cannot be both the metric and the arm or the covariate.", "metric")
    frame = as_polars(data, config.arm, config.metric, config.visitor, config.day, config.covariate, *config.by)
    rows = pl.DataFrame({"arm": columns.levels(frame[config.arm]), "y": columns.numbers(frame[config.metric])})
    rows = rows.with_columns(
        x=columns.numbers(frame[config.covariate]) if config.covariate else pl.lit(None, pl.Float64),
        **{f"by{place}": _slices_of(frame[name]).fill_null("(none)") for place, name in enumerate(config.by)},
    )
    if (unrecorded := _unrecorded(frame, rows["y"], config)).any():
        notes.append(f"Left out {unrecorded.sum():,} rows whose measures are all blank, as not recorded.")
        frame, rows = frame.filter(~unrecorded), rows.filter(~unrecorded)
    required = {"arm": config.arm}
    if config.day:
        rows, required["unit"] = rows.with_columns(unit=columns.days(frame[config.day])), config.day
    elif config.visitor:
        rows = rows.with_columns(unit=columns.visitors(frame[config.visitor]))
        if nameless := frame[config.visitor].null_count():
            notes.append(f"Counted each of the {nameless:,} rows with no {config.visitor!r} as a visitor of its own.")
    for role, name in required.items():
        if missing := rows[role].null_count():
            notes.append(f"Left out {missing:,} rows with no {name!r}.")
            rows = rows.drop_nulls(role)
    if rows["y"].count() == 0:
        raise BadInput(f"No row has both an arm in {config.arm!r} and a value in {config.metric!r}.", "metric")
    return _without_blanks(rows, config.metric, notes)


def _slices_of(column: pl.Series) -> pl.Series:
    """A column's levels, or for a number with many values its fifths, as in `2 of 5: 20.5 to 31`."""
    # Whole numbers may be codes, of which each is a level.
    is_measured = column.dtype.is_float() and (column != column.round()).any()
    if not column.dtype.is_numeric() or column.n_unique() <= (_MAX_FRACTIONS if is_measured else MAX_LEVELS):
        return columns.levels(column)
    number = pl.col("number")
    rank = (number.rank("min") - 1) * 5 // number.count()
    ends = (
        end.over("fifth").round_sig_figs(6).cast(pl.String).str.strip_suffix(".0")
        for end in (number.min(), number.max())
    )
    fifths = pl.DataFrame({"number": columns.numbers(column)}).with_columns(fifth=rank.rank("dense"))
    return fifths.select(pl.format("{} of {}: {} to {}", "fifth", pl.col("fifth").max(), *ends)).to_series()


def _unrecorded(frame: pl.DataFrame, metric: pl.Series, config: AnalysisConfig) -> pl.Series:
    """Marks the rows in which nothing was measured, such as a day on which tracking failed.

    Those who bought nothing may be as blank, but they are the many, or have a measure that everyone has.
    """
    blank, none = metric.is_null(), pl.repeat(False, len(metric), eager=True)
    if not blank.any() or metric.drop_nulls().n_unique() < 2:
        return none
    roles = {config.arm, config.metric, config.visitor, config.day, config.covariate, *config.by}
    gaps = [
        gap for column in frame if column.name not in roles and (gap := columns.gaps_in_measure(column)) is not None
    ]
    shared = [gap for gap in gaps if gap.any() and not (gap & ~blank).any()]
    unrecorded = reduce(operator.and_, shared, blank)
    return unrecorded if (shared or not gaps) and unrecorded.sum() <= MOST_UNRECORDED * len(metric) else none


def _without_blanks(rows: pl.DataFrame, metric: str, notes: list[str]) -> pl.DataFrame:
    """Leaving out those who bought nothing would compare buyers, whom the arms themselves chose."""
    if not (blanks := rows["y"].null_count()):
        return rows
    if (rows["y"] == 0).sum() > blanks:
        notes.append(f"Left out {blanks:,} rows with a blank {metric!r}: the file writes 0 for none, so it is unknown.")
        return rows.drop_nulls("y")
    notes.append(f"Counted a blank {metric!r} as 0 in {blanks:,} rows.")
    return rows.with_columns(pl.col("y").fill_null(0))


def _units(rows: pl.DataFrame, config: AnalysisConfig, notes: list[str]) -> pl.DataFrame:
    """One row for each thing that was randomised."""
    if "unit" not in rows.columns or (count := _count_distinct(rows["unit"])) == rows.height:
        return rows
    y = pl.col("y")
    outcome = y.sum() if not columns.is_flag(rows["y"]) else y.mean() if config.day else y.max()
    arm = pl.col("arm").cast(pl.Categorical)
    units = rows.group_by("unit", maintain_order=True).agg(
        pl.exclude("x", "y").first(), outcome, pl.col("x").mean() if config.day else pl.col("x").first(),
        crossed=arm.to_physical().min() != arm.to_physical().max(),
    )  # fmt: skip
    name, crossed = config.day or config.visitor, int(units["crossed"].sum())
    if crossed > MAX_CROSSOVERS * count:
        raise BadInput(
            f"{crossed:,} of the {count:,} values of {name!r} are in more than one arm, so it is not what was "
            "randomised. Name the column that was.",
            "day" if config.day else "visitor",
        )
    notes.append(f"Combined {rows.height:,} rows into {count:,}, one for each {name!r}.")
    if crossed:
        notes.append(f"Left out {crossed:,} values of {name!r} that are in more than one arm.")
    return units.filter(~pl.col("crossed"))


def _count_distinct(values: pl.Series) -> int:
    """NumPy sorts millions of hashes in a third of the time that Polars takes to count them."""
    ordered = np.sort(values.to_physical().to_numpy())
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _moments(units: pl.DataFrame, arm: str) -> Moments:
    """In NumPy, whose sums do not depend on how threads divide the rows."""
    x, y = (column.to_numpy() for column in units.select("x", "y").filter(units["arm"] == arm))
    known = ~np.isnan(x)
    x, y_known = (x, y) if known.all() else (x[known], y[known])
    yy, xx, xy = (float(np.einsum("i,i", *pair)) for pair in ((y, y), (x, x), (x, y_known)))
    return Moments(
        len(y), int(np.count_nonzero(y)), float(y.sum()), yy, len(x), float(x.sum()), xx, xy, float(y_known.sum())
    )


def _why_uneven(sums: dict[str, Moments]) -> str:
    rarest = min(sums, key=lambda arm: sums[arm].n)
    if 100 * sums[rarest].n < max(side.n for side in sums.values()):
        return f"Only {sums[rarest].n:,.0f} are in the arm {rarest!r}. If that is a misspelling, correct it."
    return "An equal split was assumed. If another was intended, give the weights."


def _weights(found: Sequence[str], config: AnalysisConfig) -> dict[str, float]:
    """Every arm with its intended weight, the control first. An arm with a weight and no rows is an arm too."""
    if len(found) > MAX_ARMS:
        raise BadInput(f"Column {config.arm!r} has {len(found):,} values; a test has at most {MAX_ARMS} arms.", "arm")
    spelled = {as_category(arm): arm for arm in (*config.weights, *found)}
    given = {spelled[as_category(arm)]: weight for arm, weight in config.weights.items()}
    if given and (unweighted := [arm for arm in found if arm not in given]):
        raise BadInput(f"Arm {unweighted[0]!r} has no weight. Give one for every arm, or none.", "weights")
    control = spelled.get(as_category(config.control))
    if control is None:
        raise BadInput(f"There is no arm {config.control!r}. The arms are: {', '.join(found)}.", "control")
    if len(spelled) < 2:
        raise BadInput(f"Column {config.arm!r} has only one arm, {control!r}.", "arm")
    return {arm: given.get(arm, 1) for arm in (control, *sorted(spelled.values()))}


def _compare(sums: dict[str, Moments], config: AnalysisConfig, trusted: bool) -> list[TestedComparison]:
    control, *arms = sums
    found = {arm: estimate for arm in arms if (estimate := difference(sums[control], sums[arm]))}
    gains = {arm: estimate.chance_above(_sign(config)) for arm, estimate in found.items()}
    losses = {arm: estimate.chance_above(-_sign(config)) for arm, estimate in found.items()}
    p_values = gains if config.one_sided else {arm: 2 * min(gains[arm], losses[arm]) for arm in found}
    adjusted = holm(p_values, len(arms))
    comparisons = []
    for arm in arms:
        verdict: Verdict = "not enough data"
        if arm in found:
            verdict = "ship" if adjusted[arm] < config.alpha and gains[arm] < 0.5 else "stop"
        effect = found[arm].effect(config.tail(1)) if arm in found else Effect()
        comparisons.append(
            TestedComparison(
                **comparison_fields(arm, config.metric, sums[control], sums[arm], effect),
                p_value=p_values.get(arm),
                adjusted_p_value=adjusted.get(arm),
                verdict=verdict if trusted else None,
            )
        )
    return comparisons


def _between_arms(sums: dict[str, Moments], config: AnalysisConfig) -> list[ArmAgainstArm]:
    _, *arms = sums
    pairs = {pair: estimate for pair in combinations(arms, 2) if (estimate := difference(*map(sums.__getitem__, pair)))}
    p_values = {str(pair): 2 * min(each.chance_above(1), each.chance_above(-1)) for pair, each in pairs.items()}
    adjusted = holm(p_values, len(pairs))
    return [
        ArmAgainstArm(
            **comparison_fields(arm, config.metric, sums[against], sums[arm], estimate.effect(config.tail(1))),
            against=against,
            p_value=p_values[str((against, arm))],
            adjusted_p_value=adjusted[str((against, arm))],
        )
        for (against, arm), estimate in pairs.items()
    ]


def holm(p_values: dict[str, float], comparisons: int) -> dict[str, float]:
    """Holm's (1979) step-down correction."""
    adjusted, highest = {}, 0.0
    for rank, arm in enumerate(sorted(p_values, key=p_values.__getitem__)):
        adjusted[arm] = highest = max(highest, min((comparisons - rank) * p_values[arm], 1))
    return adjusted


def _refuse_affected_covariate(sums: dict[str, Moments], control: str, name: str) -> None:
    """Randomisation balances whatever came before it. Adjusting for what came after would hide the effect."""
    covariates = {arm: Moments(side.known, side.known, side.x, side.xx) for arm, side in sums.items()}
    for arm, side in covariates.items():
        estimate = difference(covariates[control], side)
        if estimate and min(estimate.chance_above(1), estimate.chance_above(-1)) < COVARIATE_ALARM:
            raise BadInput(
                f"The covariate {name!r} differs between {arm!r} and {control!r} by more than chance allows, so it "
                "cannot have been known before the test. Choose one that was.",
                "covariate",
            )


def _breakdown(units: pl.DataFrame, control: str, arms: Sequence[str], config: AnalysisConfig) -> list[Slice]:
    slices = []
    for place, by in enumerate(config.by):
        if (count := units[f"by{place}"].n_unique()) > MAX_LEVELS:
            raise BadInput(f"Column {by!r} has {count:,} values; a breakdown takes at most {MAX_LEVELS}.", "by")
        groups = units.select("arm", "x", "y", level=f"by{place}").partition_by("level", as_dict=True)
        for (level,), rows in sorted(groups.items()):
            baseline = _moments(rows, control)
            for arm in arms:
                pair = baseline, _moments(rows, arm)
                effect = estimate.effect(config.tail(1)) if (estimate := difference(*pair)) else Effect()
                slices.append(Slice(**comparison_fields(arm, config.metric, *pair, effect), by=by, level=level))
    return slices
