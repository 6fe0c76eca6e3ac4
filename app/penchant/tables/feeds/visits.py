"""One row for each visit: what was known at one step of it, and whether the outcome followed.

eVars persist into later hits, and buyers' visits are longer, so anything taken from a whole visit gives its outcome
away. Here every visit is cut by one rule that does not look at the outcome. Features come from the hits up to the
cut and the outcome from those after it, which is the question that a live decision at that step has to answer.
"""

import re
from collections import Counter

import polars as pl

from penchant.tables.feeds.columns import FEATURE, feature_names
from penchant.tables.feeds.lookups import Lookups
from penchant.tables.feeds.options import FeedOptions
from penchant.tables.feeds.products import has_event, product_lines
from penchant_models.errors import BadInput, Option
from penchant_models.frames import folded
from penchant_models.values import fold

NOT_FEATURES = ["visit_id", "visitor_id", "time", "outcome"]

_VISIT = ["visitor_id", "visit_number", "visit_start"]
_WEEKDAYS = dict(enumerate(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], 1))


def in_visit_order(hits: pl.DataFrame) -> pl.DataFrame:
    """Without features or the hits that were delivered twice, and with `row` (the place in `hits`), `hit` and
    `visit` (running numbers) and `step` (from 1 in each visit)."""
    hits = hits.select(~pl.selectors.starts_with(FEATURE)).with_row_index("row")
    hits = hits.sort(*_VISIT, "page_number", "seconds", maintain_order=True)
    hits = hits.with_columns(visit=pl.struct(_VISIT).rle_id())
    first_copy = pl.col("hit_id").is_null() | pl.struct("visit", "page_number", "seconds", "hit_id").is_first_distinct()
    return (
        hits.filter(first_copy)
        .with_row_index("hit")
        .with_columns(step=pl.col("hit") - pl.col("hit").first().over("visit") + 1)
    )


def visit_id() -> pl.Expr:
    return pl.concat_str(_VISIT, separator="_", ignore_nulls=True)


def describe_visits(
    hits: pl.DataFrame,
    unordered: pl.DataFrame,
    options: FeedOptions,
    lookups: Lookups,
    feed_start: int,
    left_out: Counter[str],
) -> pl.DataFrame:
    """`hits` is `in_visit_order(unordered)`. `feed_start` is the Unix time of the feed's first hit."""
    at_cut = folded(pl.col("pagename")) == fold(options.page) if options.page else pl.col("step") == (options.step or 1)
    marked = hits.select(
        "visit", "step", "page_number", "visit_start", at_cut=at_cut, is_outcome=_is_outcome(hits, options, lookups)
    )
    visits = marked.group_by("visit", maintain_order=True).agg(
        cut=pl.when("at_cut").then("step").min(),
        outcome_step=pl.when("is_outcome").then("step").min(),
        began_earlier=(pl.first("page_number") > 1) & (pl.first("visit_start") < feed_start),
    )
    visits = visits.with_columns(reason=_reason_to_leave_out())
    left_out.update(dict(visits["reason"].drop_nulls().value_counts().rows()))
    kept = visits.filter(pl.col("reason").is_null()).select(
        "visit", "cut", outcome=pl.col("outcome_step").is_not_null()
    )
    known = hits.join(kept, on="visit", maintain_order="left").filter(pl.col("step") <= pl.col("cut"))
    known = known.hstack(unordered.select(pl.selectors.starts_with(FEATURE).gather(known["row"])))
    return _features(known, options, lookups).sort("time", "visit_id")


def _is_outcome(hits: pl.DataFrame, options: FeedOptions, lookups: Lookups) -> pl.Expr:
    event = has_event(lookups.event_id(options.outcome, "outcome"))
    if not options.product:
        return event
    wanted = pl.any_horizontal(pl.col("item", "category").str.to_lowercase().is_in(list(map(fold, options.product))))
    return pl.col("hit").is_in(product_lines(hits.filter(event), "hit").filter(wanted)["hit"].implode())


def _reason_to_leave_out() -> pl.Expr:
    return (
        pl.when("began_earlier")
        .then(pl.lit("began before the feed"))
        .when(pl.col("cut").is_null())
        .then(pl.lit("never reached the step"))
        .when(pl.col("outcome_step") <= pl.col("cut"))
        .then(pl.lit("had the outcome by the step"))
    )


def _features(known: pl.DataFrame, options: FeedOptions, lookups: Lookups) -> pl.DataFrame:
    """Each feed column gives its latest value, since a prop, unlike an eVar, is set on one hit only."""
    named = feature_names(options)
    columns = [name.removeprefix(FEATURE) for name in known.columns if name.startswith(FEATURE)]
    latest = [pl.col(FEATURE + column).last(ignore_nulls=True).alias(named.get(column, column)) for column in columns]
    counts = [has_event(lookups.event_id(event, "count")).sum().alias(_count_name(event)) for event in options.count]
    time = pl.last("time")
    own = [pl.first("visit_number"), time.dt.hour().alias("hour"), time.dt.weekday().alias("weekday")]
    if options.page or (options.step or 1) > 1:
        own.append((pl.last("seconds") - pl.first("seconds")).alias("seconds_so_far"))
    if options.page:
        own.append(pl.len().alias("hits_so_far"))
    features = [*own, *counts, *latest]
    _check_names([*NOT_FEATURES, *(feature.meta.output_name() for feature in features)])
    visits = known.group_by("visit").agg(time, pl.first("visitor_id", "visit_start", "outcome"), *features)
    return visits.select(
        visit_id().alias("visit_id"),
        "visitor_id",
        "time",
        "outcome",
        *(feature.meta.output_name() for feature in features),
    ).with_columns(
        pl.col("weekday").replace_strict(_WEEKDAYS, return_dtype=pl.String),
        *(lookups.named(column, pl.col(named.get(column, column))) for column in columns),
    )


def _count_name(event: str) -> str:
    return "event_" + re.sub(r"\W+", "_", fold(event))


def _check_names(names: list[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1 or name in ("visit", "visit_start"):
            raise BadInput(
                f"The visits table already has a column {name}. Choose another with {Option('feature', 'COL=NAME')}."
            )
