"""From a frame as the user has it to the rows of a randomised test: arms, chances, outcomes and features."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.arrays import Floats
from penchant_models.errors import BadInput, NoSignal, Option
from penchant_models.experiments.columns import levels, numbers, visitors
from penchant_models.frames import Frame, as_polars
from penchant_models.propensity.columns import encode, read_features
from penchant_models.propensity.features import Schema
from penchant_models.propensity.outcome import Examples
from penchant_models.propensity.screening import common_levels, screen, untyped
from penchant_models.propensity.split import find_groups, hash_rows, position_at_random
from penchant_models.strays import without_strays
from penchant_models.summary import counted
from penchant_models.uplift.config import MAX_ARMS, MAX_ROWS, UpliftConfig, arm_called
from penchant_models.uplift.randomisation import Assignment, assign, changed_by_arm
from penchant_models.values import MISSING_NUMBER_WORDS, as_category, fold

FOLDS = 4
MIN_ARM_ROWS, MIN_OUTCOMES = 100, 20
CAP_QUANTILE, CAP_TIMES = 0.9, 3
"""An outcome counts up to this many times this quantile of those that are not zero, whatever its arm."""
FEW, FEW_SHARE = 20, 0.01
"""The cap rises until no more outcomes exceed it than this many, or this share of those that are not zero."""
BLANK_CONTROL = "none"


@dataclass(frozen=True, slots=True)
class Study:
    """A test's rows, in an order that depends only on their contents. Arm 0 is the control."""

    frame: pl.DataFrame
    arms: tuple[str, ...]
    costs: Floats
    """(arms) Beyond the control's."""
    assignment: Assignment
    outcomes: Floats
    groups: NDArray[np.intp]
    """Rows with one number are twins, or one customer's."""
    folds: NDArray[np.intp]
    schema: Schema
    values: pl.DataFrame
    """The normalised features."""
    matrix: NDArray[np.float32]
    left_out: dict[str, str]
    notes: tuple[str, ...]


def prepare(data: Frame, config: UpliftConfig, *, typed: bool = False) -> Study:
    """Raises BadInput for wrong data or arms that were not random, and NoSignal if too little is left."""
    features = config.for_features()
    frame = as_polars(data, *features.columns())
    unsettled = () if typed else untyped(frame.drop(config.design_columns()).columns, features)
    frame, notes = without_strays(frame, unsettled, known=False)
    frame = _known_rows(sampled([frame], config.seed, notes), config, notes)
    screened = screen(frame, features, len(frame))
    described = [*screened.descriptive, config.arm]
    frame = frame[np.argsort(hash_rows(frame, [*described, config.metric, *filter(None, [config.id])]), kind="stable")]
    bought = frame[config.metric].to_numpy() != 0
    keys, _ = find_groups(Examples(frame, bought, np.ones(len(frame))), described, features)
    places = position_at_random(keys, config.seed)

    arms = _arms(frame[config.arm], config)
    given = frame[config.arm].cast(pl.Enum(arms)).to_physical().to_numpy().astype(np.intp)
    draws = _independent_rows(frame, config)
    assignment, drawn = assign(given, arms, frame[config.probability] if config.probability else None, draws)
    outcomes = _capped(frame[config.metric], notes)
    _check_enough(arms, given, outcomes, config.metric)

    left_out = {column: why for column, why in screened.left_out.items() if column not in config.design_columns()}
    schema = _choose_features(frame, screened.schema, draws, drawn, outcomes, config, left_out)
    values = read_features(schema, frame)
    groups, folds = np.unique(keys, return_inverse=True)[1], np.minimum(places * FOLDS, FOLDS - 1).astype(np.intp)
    costs, matrix = _costs(arms, config), encode(schema, values)
    return Study(frame, arms, costs, assignment, outcomes, groups, folds, schema, values, matrix, left_out, (*notes,))


def sampled(batches: Iterable[pl.DataFrame], seed: int, notes: list[str]) -> pl.DataFrame:
    """All the rows, or an even sample of MAX_ROWS. No more than those and one batch are held at a time."""
    rng, held, draws, total = np.random.default_rng(seed), list[pl.DataFrame](), np.empty(0), 0
    for batch in batches:
        held, draws, total = [*held, batch], np.append(draws, rng.random(len(batch))), total + len(batch)
        if len(draws) > MAX_ROWS:
            kept = np.argpartition(draws, MAX_ROWS)[:MAX_ROWS]
            held, draws = [pl.concat(held)[kept]], draws[kept]
    if total > MAX_ROWS:
        notes.append(f"Learned from an even sample of {MAX_ROWS:,} of the {total:,} rows.")
    return pl.concat(held)


def _known_rows(frame: pl.DataFrame, config: UpliftConfig, notes: list[str]) -> pl.DataFrame:
    """The rows that have an arm and an outcome, with each arm in one spelling and the outcome as a number."""
    if len({config.arm, config.metric, config.probability}) < 3:
        raise BadInput("The arm, the metric and the probability must be different columns.", "metric")
    outcomes = numbers(frame[config.metric])
    if outcomes.has_nulls() and not (outcomes == 0).any():
        notes.append(f"{outcomes.null_count():,} rows with no {config.metric} count as 0.")
        outcomes = outcomes.fill_null(0)
    frame = frame.with_columns(_with_blank_control(levels(frame[config.arm]), config.control, notes), outcomes)
    for column in config.arm, config.metric:
        if blanks := frame[column].null_count():
            notes.append(f"Skipped {blanks:,} rows with no {column}.")
            frame = frame.drop_nulls(column)
    if frame.is_empty():
        raise BadInput(f"No row has both {config.arm} and {config.metric}.")
    return frame


def _with_blank_control(arms: pl.Series, control: str, notes: list[str]) -> pl.Series:
    """The arms, where a control that is called `none`, `NA` or the like, and that no cell names, is the empty cells."""
    is_named = fold(control) in map(fold, arms.drop_nulls().unique())
    if is_named or fold(control) not in MISSING_NUMBER_WORDS or not arms.has_nulls():
        return arms
    notes.append(f"The control is the {counted(arms.null_count(), 'row')} with no {arms.name}.")
    return arms.fill_null(_control(control))


def _control(name: str) -> str:
    return name.strip() if as_category(name) else BLANK_CONTROL


def _independent_rows(frame: pl.DataFrame, config: UpliftConfig) -> NDArray[np.intp]:
    """The rows that each got their arm by a draw of their own: all, or one of each customer if customers keep theirs.

    Counting all of such a customer's rows would make a chance difference between the arms look like a bias.
    """
    if not config.id:
        return np.arange(len(frame))
    rows = pl.DataFrame({"person": visitors(frame[config.id]), "arm": frame[config.arm]}).with_row_index()
    shuffled = rows.sample(fraction=1, shuffle=True, seed=config.seed)
    people = shuffled.group_by("person").agg(pl.first("index"), pl.len(), arms=pl.n_unique("arm"))
    keep_theirs = (people["arms"] > 1).sum() <= (people["len"] > 1).sum() / 10
    return (people if keep_theirs else rows)["index"].sort().to_numpy().astype(np.intp)


def _arms(column: pl.Series, config: UpliftConfig) -> tuple[str, ...]:
    found = column.unique().sort().to_list()
    if not 2 <= len(found) <= MAX_ARMS:
        raise BadInput(f"A test has 2 to {MAX_ARMS} arms, but {config.arm} holds {len(found):,} values.", "arm")
    control = arm_called(_control(config.control), found, "control")
    return control, *(arm for arm in found if arm != control)


def _costs(arms: tuple[str, ...], config: UpliftConfig) -> Floats:
    named = {arm_called(name, arms, "cost"): cost for name, cost in config.cost.items()}
    return np.array([named.get(arm, 0.0) - named.get(arms[0], 0.0) for arm in arms])


def _capped(column: pl.Series, notes: list[str]) -> Floats:
    outcomes = column.to_numpy()
    sizes = np.sort(np.abs(outcomes[outcomes != 0]))
    usual = sizes[: -max(FEW, int(FEW_SHARE * len(sizes)))].max(initial=0)
    cap = max(CAP_TIMES * np.quantile(sizes, CAP_QUANTILE), usual) if len(sizes) else 0
    if over := np.count_nonzero(sizes > cap):
        notes.append(
            f"{column.name} counts up to {cap:,.6g}, so that {counted(int(over), 'larger value')} cannot decide."
        )
    return np.asarray(np.clip(outcomes, -cap, cap))


def _check_enough(arms: tuple[str, ...], given: NDArray[np.intp], outcomes: Floats, metric: str) -> None:
    for arm, rows in zip(arms, np.bincount(given), strict=True):
        if rows < MIN_ARM_ROWS:
            raise NoSignal(f"Too little data: the arm {arm} has {rows:,} rows, and each needs {MIN_ARM_ROWS}.")
    if (unusual := np.count_nonzero(outcomes != np.median(outcomes))) < MIN_OUTCOMES:
        raise NoSignal(
            f"Too little data: {metric} is {np.median(outcomes):g} in all but {unusual} rows. At least {MIN_OUTCOMES} "
            "must differ, and a useful model needs hundreds."
        )


def _choose_features(
    frame: pl.DataFrame,
    candidates: Schema,
    draws: NDArray[np.intp],
    drawn: Assignment,
    outcomes: Floats,
    config: UpliftConfig,
    left_out: dict[str, str],
) -> Schema:
    """The candidates that were known before the arm was given. The others are added to `left_out`."""
    columns = {name: column for column, name in candidates.renamed.items()}
    features = [
        each.model_copy(update={"levels": common_levels(frame[columns.get(each.name, each.name)])})
        if each.kind == "category"
        else each
        for each in candidates.features
    ]
    schema = candidates.model_copy(update={"features": tuple(features)})
    changed = changed_by_arm(schema, read_features(schema, frame[draws]), drawn, outcomes[draws], config)
    for feature in schema.features:
        is_bare = feature.kind == "category" and not feature.levels
        if why := "no value is common enough to learn from" if is_bare else changed.get(feature.name):
            left_out[columns.get(feature.name, feature.name)] = why
            features.remove(feature)
    if not features:
        reasons = "".join(f" {column}: {why}." for column, why in left_out.items())
        raise NoSignal(f"No column is left to learn from.{reasons} {Option('keep')} uses one anyway.")
    return schema.model_copy(update={"features": tuple(features)})
