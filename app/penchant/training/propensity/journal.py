"""Sessions from the journal, with every feature that pages send, and free of the effects of targeting and showing."""

from collections.abc import Iterable
from datetime import timedelta

import polars as pl

from penchant.domain.kinds import PROPENSITY
from penchant.tables.roles import squeeze
from penchant.training.journal import Journalled
from penchant.training.propensity import file_rows, passed_over
from penchant.training.propensity.options import Options
from penchant.training.run import Run
from penchant.training.sent import as_texts, commonly_sent, likely_kind, typed
from penchant.training.sessions import Outcome, all_represented, first_decisions, with_outcomes
from penchant.training.unconfirmed import LEAST_SESSIONS, within_shares
from penchant_models.errors import NoSignal, Option
from penchant_models.propensity.features import Kind, Schema
from penchant_models.values import fold

MAX_SESSIONS = 1_000_000
CUSTOMER, VISITOR, WEIGHT, AT = "journal.customer_id", "journal.visitor", "journal.weight", "journal.at"


def read(run: Run[Options]) -> Journalled:
    options = run.options
    sessions = _untargeted(run, _labelled(run))
    if run.forerunner:
        sessions, notes = passed_over.corrected(run.forerunner.of(PROPENSITY), sessions)
        run.notes += notes
    before = Options.model_validate(run.forerunner.origin.options) if run.forerunner else Options(target=options.target)
    # What was once kept out stays out, also if pages only begin to send it later.
    sensitive = _distinct([*before.sensitive, *options.sensitive])
    kept = set(map(squeeze, options.keep))
    drop = _distinct(name for name in (*before.drop, *options.drop) if squeeze(name) not in kept)
    inherited = [*before.sensitive, *before.drop, *before.keep, *before.categorical, *before.rename]
    inherited += [date for dates in before.days.values() for date in dates]
    features = _features(run, sessions["features"], inherited)

    own = {
        options.target: pl.col("bought"),
        CUSTOMER: pl.col("customer_id"),
        VISITOR: pl.coalesce("visitor_id", "customer_id", "session_id"),
        WEIGHT: pl.col("weight"),
        AT: pl.col("at").dt.replace_time_zone(None),
    }
    taken = set(map(squeeze, own))
    features = {name: column for name, column in features.items() if squeeze(name) not in taken}
    days = _countable(options, features)
    rows = sessions.select(**own).with_columns(**features)
    earlier = file_rows.inherit(run, before, is_of_journal=before.id == CUSTOMER)
    if file_rows.are_needed(earlier, sessions["bought"]):
        run.notes.append(f"The journal is too small to stand alone, so {len(earlier):,} rows of the file are kept.")
        theirs = {options.target: pl.col("outcome"), WEIGHT: pl.col("weight"), VISITOR: pl.format("file {}", "group")}
        theirs |= {CUSTOMER: pl.col("customer_id")} if "customer_id" in earlier else {}
        known = file_rows.features(earlier, features, {**_schema(run).renamed, **options.rename}, days)
        rows = pl.concat([rows, earlier.select(**theirs).with_columns(**known)], how="diagonal_relaxed")
    texts = [name for name, column in features.items() if column.dtype == pl.String and rows[name].count()]
    settings = {"id": CUSTOMER, "together": VISITOR, "weight": WEIGHT, "time": None, "trials": None, "positive": None}
    lists = {"sensitive": sensitive, "drop": drop, "categorical": _distinct([*options.categorical, *texts])}
    return Journalled(rows, {**settings, **lists, "days": days})


def _labelled(run: Run[Options]) -> pl.DataFrame:
    options, window = run.options, timedelta(hours=run.options.window_hours)
    since, until = run.now - window - timedelta(days=options.history_days), run.now - window
    sessions, total = first_decisions(run.database, since, until, options.placement, MAX_SESSIONS)
    if sessions.is_empty():
        where = f" at {options.placement}" if options.placement else ""
        raise NoSignal(f"The journal has no session{where} whose window of {options.window_hours:g} hours has closed.")
    outcome = Outcome.of(options, options.target, options.offer)
    sessions = with_outcomes(run.database, sessions, since, outcome, window)
    sessions = sessions.with_columns(from_browser=pl.col("address_hash").is_not_null())
    sessions = within_shares(run, sessions, "session", LEAST_SESSIONS)
    meaning = f"{outcome.describe()}, within {options.window_hours:g} hours of the session's first decision"
    if not sessions["bought"].any():
        raise NoSignal(
            f"None of {len(sessions):,} sessions has the outcome: {meaning}. "
            f"Say what it is with {Option('outcome_item')} or {Option('outcome_event')}."
        )
    sample = f", an even sample of {total:,}" if total > MAX_SESSIONS else ""
    run.notes.append(f"Read {len(sessions):,} sessions{sample}. The outcome is {meaning}.")
    return sessions


def _untargeted(run: Run[Options], sessions: pl.DataFrame) -> pl.DataFrame:
    weights = sessions["weight"].to_numpy()
    if run.options.with_targeted or weights.all():
        return sessions.with_columns(weight=pl.lit(1.0))
    targeted, spared = (weights == 0).sum(), (weights > 1).sum()
    counts = f"{targeted:,} of {len(weights):,} sessions were targeted, and {spared:,} like them were held back"
    if not all_represented(sessions["weight"]):
        raise NoSignal(
            f"{counts}: too few to show what such visitors do when left alone. "
            f"Raise the placement's holdback, or learn from all sessions with {Option('with_targeted')}."
        )
    run.notes.append(f"{counts}. Those held back are weighted to stand for the targeted, which are left out.")
    return sessions.filter(weights > 0)


def _schema(run: Run[Options]) -> Schema:
    return run.forerunner.of(PROPENSITY).scorer.schema if run.forerunner else Schema(features=())


def _features(run: Run[Options], features: pl.Series, inherited: Iterable[str]) -> dict[str, pl.Series]:
    """Spelled and typed as the live version has them. What it knew but pages do not send is an empty column."""
    schema = _schema(run)
    renamed = {**schema.renamed, **run.options.rename}
    columns = {name: column for column, name in renamed.items()}
    kinds: dict[str, Kind] = {columns.get(name, name): kind for name, kind in schema.inputs().items()}
    new = commonly_sent(features, without={*map(fold, renamed.values()), "session.decisions"})
    names = _distinct([*kinds, *run.options.rename, *new, *inherited])
    texts = as_texts(features, map(fold, [*names, *renamed.values()]))
    found = {}
    for name in names:
        column = texts[fold(renamed.get(name, name))].fill_null(texts[fold(name)])
        coded = squeeze(name) in map(squeeze, run.options.categorical)
        found[name] = typed(column, "category" if coded else kinds.get(name) or likely_kind(column))
    return found


def _countable(options: Options, features: dict[str, pl.Series]) -> dict[str, tuple[str, str]]:
    """Days are counted where pages send the dates. Otherwise the number that they send stays among `features`."""
    known = {squeeze(name): name for name in features}

    def sent(name: str) -> int:
        return features[known[squeeze(name)]].count() if squeeze(name) in known else 0

    days = {name: dates for name, dates in options.days.items() if min(map(sent, dates)) >= sent(name)}
    for name in days:
        features.pop(known.get(squeeze(name), name), None)
    return days


def _distinct(names: Iterable[str]) -> list[str]:
    """Each column in its first spelling."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(squeeze(name), name)
    return list(spellings.values())
