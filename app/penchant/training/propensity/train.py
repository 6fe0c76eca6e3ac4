"""Reads the bookings, fits a propensity model, and says whether it may go live."""

from collections.abc import Iterable
from functools import partial

import polars as pl

from penchant.domain.decisions import FACT_PREFIXES
from penchant.domain.feature_names import name_to_send
from penchant.domain.kinds import PROPENSITY
from penchant.domain.versions import Gate
from penchant.storage.segments import segments
from penchant.tables import roles
from penchant.tables.cluster import read_parts
from penchant.tables.objects import in_object_store
from penchant.tables.reader import is_url
from penchant.tables.survey import ColumnType
from penchant.tables.table import Table
from penchant.training.propensity.export import segment_rows
from penchant.training.propensity.options import Options
from penchant.training.run import Run, Trained
from penchant_models.errors import BadInput, Option
from penchant_models.parts import Parts
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.fit import fit
from penchant_models.propensity.report import PropensityReport
from penchant_models.propensity.screening import names_a_person
from penchant_models.values import fold

_SESSION_COUNTERS = ("session.decisions", "session.events.")
"""The facts that a model can have as features."""


def train(run: Run[Options]) -> Trained:
    config = with_real_names(run.options, run.table)
    frames, previous = _read(run, config), run.live.of(PROPENSITY).scorer if run.live else None
    test = _read_test(run, config, _schema_of(frames)) if run.options.test else None
    if run.cluster:
        from penchant.training.propensity.cluster import fit_on

        model = fit_on(run.cluster, frames, config, run.progress, test=test, previous=previous)
    else:
        model = fit(pl.concat(frames), config, run.progress, test=test, previous=previous, typed=True)
    run.notes += model.report.notes
    run.notes += [
        f"Pages send {column} as {name}, since names that begin like it are Penchant's own."
        for column, name in config.rename.items()
        if _is_taken(column) and column not in model.report.left_out
    ]
    return Trained(
        gate=_gate(model.report),
        report=model.report,
        scorer=model.scorer.save(),
        rows={"sample": model.rows},
        tables=[(segments, segment_rows(model.report))],
        audiences=model.report.segments.audiences,
    )


def with_real_names(options: PropensityConfig, table: Table) -> PropensityConfig:
    """The settings, with each column spelled as the table spells it."""
    derived = {fold(name): name for name in options.days}

    def several(option: str, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(table.column(option, name) for name in names)

    settings = options.model_dump(include=set(PropensityConfig.model_fields))
    for option in "target", "time", "id", "together", "weight", "trials":
        settings[option] = settings[option] and table.column(option, settings[option])
    for option in "drop", "categorical", "sensitive":
        settings[option] = several(option, settings[option])
    settings["keep"] = [derived.get(fold(name)) or table.column("keep", name) for name in options.keep]
    settings["days"] = {name: several("days", dates) for name, dates in options.days.items()}
    settings["rename"] = dict(zip(several("rename", options.rename), options.rename.values(), strict=True))
    config = PropensityConfig.model_validate(settings)
    if not (config.id or config.time):
        config = config.model_copy(update={"id": _customer_column(table, config)})
    return _with_names_to_send(config, table.columns)


def _with_names_to_send(config: PropensityConfig, columns: Iterable[str]) -> PropensityConfig:
    for name in filter(_is_taken, [*config.rename.values(), *config.days]):
        raise BadInput(f"No page can send {name}: names that begin with {', '.join(FACT_PREFIXES)} are taken.")
    unused = {*config.outcome_columns(), *config.drop, *config.sensitive, config.id, config.together}
    free = {name: name_to_send(name) for name in columns if _is_taken(name) and name not in unused}
    return config.model_copy(update={"rename": free | config.rename})


def _is_taken(name: str) -> bool:
    """Whether a live model would never get a feature of this name, which nested JSON easily gives a column."""
    return fold(name).startswith(FACT_PREFIXES) and not fold(name).startswith(_SESSION_COUNTERS)


def _customer_column(table: Table, config: PropensityConfig) -> str | None:
    """An unmistakable customer id. A column called `member` or `customer` may well be a flag or a type."""
    found = roles.candidates("customer", table.columns)
    if len(found) != 1 or found[0] in config.columns() or not names_a_person(found[0]):
        return None
    table.notes.add(f"Took {found[0]} as the customer id.")
    return found[0]


def column_types(config: PropensityConfig) -> dict[str, ColumnType]:
    asked: list[tuple[Iterable[str | None], ColumnType]] = [
        ([*config.categorical, config.id, config.together], "id"),
        ([config.weight, config.trials], "number"),
        ([date for dates in config.days.values() for date in dates], "date"),
        ([config.target] if config.positive else [], "text"),
    ]
    return {name: kind for names, kind in asked for name in names if name}


def _read(run: Run[Options], config: PropensityConfig) -> Parts[pl.DataFrame]:
    types, read = column_types(config), partial(read_parts, run.table, run.cluster, others=True)
    try:
        frames = read(types)
    except BadInput:
        if not config.drop:
            raise
        # Dropped columns still help to tell twins, but one that cannot be read must not stand in the way.
        dropped: dict[str, ColumnType] = dict.fromkeys(config.drop, "text")
        frames = read(types := dropped | types)
    if config.time and _schema_of(frames)[config.time] == pl.String:
        return read(types | {config.time: "date"})
    return frames


def _schema_of(frames: Parts[pl.DataFrame]) -> pl.Schema:
    schemas: Parts[pl.Schema] = frames.map(lambda frame: frame.schema)
    return next(iter(schemas))


def _read_test(run: Run[Options], config: PropensityConfig, schema: pl.Schema) -> pl.DataFrame:
    """The test table's columns, named and typed as in the training data."""
    assert run.options.test
    if is_url(run.options.test) and not in_object_store(run.options.test):
        # Options are stored with the version, and a URL may hold a password.
        raise BadInput(f"{Option('test')} takes a file or a glob, not a database URL.", "test")
    table = run.open(run.options.test, run.reading.model_copy(update={"query": None}))
    own = {fold(name): name for name in table.columns}
    shared = {own[fold(column)]: column for column in schema if fold(column) in own}
    types = {name: _type_of(schema[column]) for name, column in shared.items() if column not in config.drop}
    return table.read(types).rename({name: shared[name] for name in types})


def _type_of(dtype: pl.DataType) -> ColumnType:
    if dtype.is_numeric():
        return "measure"
    return "flag" if dtype == pl.Boolean else "date" if dtype.is_temporal() else "text"


def _gate(report: PropensityReport) -> Gate:
    """A model without signal never gets this far."""
    if not report.shap_agrees:
        return Gate(passed=False, reason=f"Its SHAP values differ from the shap package's by {report.shap_error:.2g}.")
    return Gate(passed=True, reason="It clearly beats the base rate, and its SHAP values match the shap package's.")
