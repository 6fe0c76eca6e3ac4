"""From a frame as the user has it to the rows and features that a model may learn from."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.errors import BadInput, NoSignal, Option
from penchant_models.frames import Frame, as_polars
from penchant_models.propensity.boosting import Rows, choose_size
from penchant_models.propensity.columns import encode, find_inputs, read_features, with_numbers
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.features import Feature, Schema
from penchant_models.propensity.leaks import Suspicion, leaking_pairs, suspect
from penchant_models.propensity.outcome import Examples, label
from penchant_models.propensity.screening import Screened, common_levels, screen, untyped
from penchant_models.propensity.split import (
    CHOOSE,
    FIT,
    HELD_OUT,
    LAST_QUARTER,
    Keys,
    Split,
    find_groups,
    hash_rows,
    in_own_order,
    read_times,
    split,
)
from penchant_models.strays import without_strays

MIN_PER_PART = 5
"""Buyers, and others, that each part of the split must have."""
ENOUGH = 60
"""So many buyers, and as many others, are enough. The smallest part then has its five about 19 times in 20."""
_PROBE_ROWS, _PAIRED_ROWS = 200_000, 2000
_LEAK = "gives the outcome away"
_USES = {FIT: "fit the trees", CHOOSE: "choose their number", HELD_OUT: "measure the model"}


@dataclass(frozen=True, slots=True)
class Dataset:
    examples: Examples
    split: Split
    schema: Schema
    values: pl.DataFrame
    """The normalised features."""
    rows: Rows
    left_out: dict[str, str]
    questions: dict[str, str]
    has_test: bool
    """Whether the held-out rows are another table, which the model never learns from."""

    @property
    def held_out(self) -> NDArray[np.bool_]:
        return np.equal(self.split.parts, HELD_OUT)

    @property
    def learned(self) -> NDArray[np.bool_]:
        """The rows that the served trees learn from."""
        return ~self.held_out if self.has_test else np.ones(len(self.rows), bool)

    @property
    def leaks(self) -> list[str]:
        return [column for column, reason in self.left_out.items() if reason.startswith(_LEAK)]


def prepare(data: Frame, config: PropensityConfig, test: Frame | None = None, *, typed: bool = False) -> Dataset:
    """Raises BadInput for wrong data or settings, and NoSignal if too few rows or no features are left."""
    frame = as_polars(data, *config.columns())
    frame, notes = without_strays(frame, () if typed else untyped(frame.columns, config), known=False)
    examples = label(frame, config)
    examples = replace(examples, notes=(*notes, *examples.notes))
    screened = screen(examples.frame, config, len(frame))
    parts = split(examples, screened.descriptive, config, hold_out=test is None)
    examples, parts = in_own_order(examples, parts, screened.descriptive, config)
    _check_enough(examples, parts, (FIT, CHOOSE) if test is not None else (FIT, CHOOSE, HELD_OUT))
    schema, left_out, questions = _choose_features(examples, parts, screened, config)
    if test is not None:
        examples, parts = _add_test(examples, parts, as_polars(test, *config.outcome_columns()), schema, config)
        _check_enough(examples, parts, (HELD_OUT,))
    values = read_features(schema, examples.frame)
    rows = Rows(encode(schema, values), examples.bought, examples.weights)
    dataset = Dataset(examples, parts, schema, values, rows, left_out, questions, has_test=test is not None)
    if config.time and config.time not in config.keep and test is None:
        _check_time(dataset, config.time, config.seed)
    return dataset


def sample(among: NDArray[np.bool_], most: int) -> NDArray[np.intp]:
    """The places of up to `most` of the rows that `among` picks, in order."""
    places = np.flatnonzero(among)
    return places if len(places) <= most else np.sort(np.random.default_rng(0).choice(places, most, replace=False))


def _check_enough(examples: Examples, parts: Split, needed: tuple[int, ...]) -> None:
    rows, buyers = len(examples.bought), int(examples.bought.sum())
    for part in needed:
        bought = examples.bought[parts.parts == part]
        if min(bought.sum(), (~bought).sum()) >= MIN_PER_PART:
            continue
        if (fewer := min(buyers, rows - buyers)) < ENOUGH:
            raise NoSignal(
                f"Too little data: {buyers:,} of the {rows:,} rows bought. Training needs about {ENOUGH} buyers and "
                f"as many others, which at this rate is {rows * ENOUGH // fewer:,} rows. A useful model needs hundreds "
                "of each."
            )
        raise NoSignal(
            f"Too little data: split {parts.method}, {bought.sum():,} of the {len(bought):,} rows that would "
            f"{_USES[part]} bought, and {MIN_PER_PART} buyers and as many others are needed. Give more rows, or "
            "split another way."
        )


def _choose_features(
    examples: Examples, parts: Split, screened: Screened, config: PropensityConfig
) -> tuple[Schema, dict[str, str], dict[str, str]]:
    """The candidates that do not leak, with their levels; what is left out; and what to ask about."""
    probed = sample(np.ones(len(parts.parts), bool), _PROBE_ROWS)
    probe = examples.take(probed)
    values = read_features(screened.schema, probe.frame)
    columns = {name: column for column, name in screened.schema.renamed.items()}
    suspicions = {own.name: suspect(own, probe.bought, probe.weights, parts.groups[probed]) for own in values}
    numbers = [each.name for each in screened.schema.features if each.kind == "number" and not suspicions[each.name]]
    suspicions |= _suspect_pairs(values.select(numbers), probe, parts.groups[probed])
    features, left_out, questions = [], dict(screened.left_out), dict[str, str]()
    for feature in screened.schema.features:
        column, suspicion = columns.get(feature.name, feature.name), suspicions[feature.name]
        levels = common_levels(examples.frame[column]) if feature.kind == "category" else ()
        if column not in config.keep and suspicion and suspicion.leaks:
            left_out[column] = f"{_LEAK}: {suspicion.reason}"
        elif column not in config.keep and feature.kind == "category" and not levels:
            left_out[column] = "no value is common enough to learn from"
        else:
            features.append(feature.model_copy(update={"levels": levels}))
            questions |= {feature.name: suspicion.reason} if suspicion else {}
    if not features:
        reasons = "".join(f" {column}: {reason}." for column, reason in left_out.items())
        raise NoSignal(f"No column is left to learn from.{reasons}")
    return Schema(features=tuple(features), renamed=screened.schema.renamed), left_out, questions


def _suspect_pairs(numbers: pl.DataFrame, probe: Examples, groups: Keys) -> dict[str, Suspicion]:
    """The data cannot show which of two columns is filled in later, so both count as leaks."""
    if numbers.width < 2:
        return {}
    rows = np.concatenate([sample(side, _PAIRED_ROWS) for side in (probe.bought, ~probe.bought)])
    return {
        name: Suspicion(True, f"its difference from {other} predicts the outcome with AUC {strength:.2f}")
        for one, two, strength in leaking_pairs(numbers[rows], probe.bought[rows], probe.weights[rows], groups[rows])
        for name, other in ((one, two), (two, one))
    }


def _add_test(
    examples: Examples, parts: Split, frame: pl.DataFrame, schema: Schema, config: PropensityConfig
) -> tuple[Examples, Split]:
    """The training rows followed by the test rows, which are all held out."""
    own = find_inputs(schema, examples.frame.columns)
    frame = frame.rename({column: own.get(name, column) for name, column in find_inputs(schema, frame.columns).items()})
    test = label(with_numbers(schema, frame), config)
    shared = [column for column in own.values() if column in frame.columns]
    groups, _ = find_groups(
        test,
        shared,
        config if config.unit in frame.columns else config.model_copy(update={"id": None, "together": None}),
    )
    notes = (*examples.notes, *(f"Test data: {note}" for note in test.notes), *_check_unseen(examples, test, schema))
    joined = Examples(
        pl.concat([examples.frame, test.frame], how="diagonal_relaxed"),
        np.concatenate([examples.bought, test.bought]),
        np.concatenate([examples.weights, test.weights]),
        notes,
    )
    return joined, Split(
        np.concatenate([parts.parts, np.full(len(groups), HELD_OUT)]),
        np.concatenate([parts.quarters, np.full(len(groups), LAST_QUARTER)]),
        np.concatenate([parts.groups, groups]),
        "with the test data held out",
    )


def _check_unseen(examples: Examples, test: Examples, schema: Schema) -> list[str]:
    """Refuse test rows that were copied from the training rows. Twins that chance explains get a note at most."""
    learned, tested = (
        hash_rows(read_features(schema, side.frame), schema.names) + side.bought for side in (examples, test)
    )
    seen = np.isin(tested, learned).mean()
    by_chance = 1 - (np.unique(learned, return_counts=True)[1] == 1).mean()
    if seen > by_chance + 0.25:
        raise BadInput(f"{seen:.0%} of the test rows are also training rows, so they cannot measure the model.", "test")
    if 0.1 < seen < 0.5:
        return [f"{seen:.0%} of the test rows have a twin among the training rows, which may flatter the figures."]
    return []


def _check_time(dataset: Dataset, column: str, seed: int) -> None:
    """Refuse a time that the outcome sets, such as the day of a cancellation: the late rows would be a biased sample.

    Such a time is harmless alone, but beside the other features it removes most of the doubt about the outcome.
    """
    chosen = sample(np.ones(len(dataset.values), bool), 30_000)
    rows, choosing = dataset.rows.take(chosen), dataset.split.groups[chosen] % 4 == 0
    times = read_times(dataset.examples.frame[column].gather(chosen)).rank("dense").cast(pl.Float32).to_numpy()
    timed = Schema(features=(*dataset.schema.features, Feature(name=column, kind="number")))
    without, with_time = (
        choose_size(schema, own.take(~choosing), own.take(choosing), 6, seed).loss
        for schema, own in [
            (dataset.schema, rows),
            (timed, Rows(np.column_stack([rows.matrix, times]), rows.bought, rows.weights)),
        ]
    )
    if with_time < 0.6 * without:
        raise BadInput(
            f"{column} seems to be set by the outcome: knowing it cuts the log loss from {without:.2f} to "
            f"{with_time:.2f}. Split by a time that is fixed before the purchase, or leave {Option('time')} out.",
            field="time",
        )
