"""Finds candidates by the cosine of their words, and ranks them by fuzzy rules."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.compiling import announce_compiling
from penchant_models.config import Progress, silent
from penchant_models.errors import BadInput, NoSignal
from penchant_models.estimates import Estimate
from penchant_models.fitted import Offering
from penchant_models.frames import Frame, as_polars
from penchant_models.items import commonest, encode_items
from penchant_models.links import links_of
from penchant_models.similar import measures
from penchant_models.similar.chances import calibrate
from penchant_models.similar.config import SimilarConfig
from penchant_models.similar.report import Precision, SimilarReport
from penchant_models.similar.rules import DEFAULT_RULES, Rules
from penchant_models.similar.scorer import Manifest, Scorer
from penchant_models.strongest import Ranked
from penchant_models.values import item_key

MAX_ITEMS = 1_000_000
EXTRA_CANDIDATES = 20
"""How many more than the neighbours kept the rules may choose from."""
TOP = 10
OPENING_CHARACTERS = 100
"""So much of each text is stored, by which a server finds the like of an item that is added later."""


@dataclass(frozen=True, repr=False)
class Similar(Offering):
    """Each item's similar items."""

    scorer: Scorer
    report: SimilarReport


def fit(
    data: Frame, config: SimilarConfig, progress: Progress = silent, *, orders: Iterable[Iterable[object]] = ()
) -> Similar:
    """Finds similar items in a catalogue. An item that has several rows takes the commonest value of each column.

    `orders` are lists of item ids, the oldest first. They show what chance of a sale each similarity stands for.
    """
    frame = _checked(data, config)
    inputs = ("text", *(["attributes"] if config.attribute else []), *(["polarity"] if config.polarity else []))
    written = DEFAULT_RULES if config.rules is None else config.rules
    rules = Rules.parse(written).given(inputs)
    progress("Comparing words")
    with announce_compiling(progress):
        items = encode_items(frame[str(config.id)])
    if (count := len(items.ids)) > MAX_ITEMS:
        raise BadInput(f"There are {count:,} items, and the limit is {MAX_ITEMS:,}.", "id")
    named = {*config.text, *config.attribute, *filter(None, [config.truth])}
    columns = pl.DataFrame({name: commonest(items.codes, frame[name], count) for name in named})
    joined = pl.concat_str([columns[name] for name in config.text], separator=". ", ignore_nulls=True)
    texts = measures.without_markup(pl.select(joined).to_series().fill_null(""))
    vectors = measures.word_vectors(texts)
    if np.bincount(vectors.indices).max(initial=0) < 2:
        raise NoSignal(f"No two items share a word in {' or '.join(config.text)}.")
    pairs = measures.candidates(vectors, config.neighbours + EXTRA_CANDIDATES)

    progress("Ranking by the rules")
    measured = {"text": np.minimum(measures.products(vectors, pairs), 1)}
    if config.attribute:
        measured["attributes"] = measures.jaccard(
            measures.attribute_sets([columns[a] for a in config.attribute]), pairs
        )
    if config.polarity:
        measured["polarity"] = measures.polarity_distance(texts, pairs)
    best = measures.ranked(pairs, rules.similarity(measured), count, config.neighbours)
    if not best.scores.any():
        raise NoSignal("No rule holds for any pair of items.")
    precision = None
    if config.truth:
        precision = _precision(columns[config.truth], best, measures.ranked(pairs, measured["text"], count, TOP))
    openings = texts.str.head(OPENING_CHARACTERS).str.replace_all("\n", " ").str.join("\n").item().encode()
    manifest = Manifest(items=items.spellings.to_list())
    plain = Scorer(manifest, links_of(*best), np.frombuffer(openings, np.uint8))
    folded = (sorted({item_key(str(item)) for item in order}) for order in orders)
    curve, calibration = calibrate(plain, list(filter(None, folded)))
    without_id = int((items.codes < 0).sum())
    report = SimilarReport(
        items=count,
        without_neighbours=int((best.scores[:, 0] == 0).sum()),
        repeated_rows=len(frame) - without_id - count,
        rows_without_id=without_id,
        words=vectors.shape[1],
        exact=pairs.exact,
        inputs=inputs,
        rules=written,
        precision=precision,
        calibration=calibration,
    )
    return Similar(Scorer(manifest.model_copy(update={"curve": curve}), plain.links, plain.openings), report)


def _checked(data: Frame, config: SimilarConfig) -> pl.DataFrame:
    if config.id is None:
        raise BadInput("Name the column that holds the item's id.", "id")
    if not config.text:
        raise BadInput("Name a column of text.", "text")
    if config.truth in (*config.text, *config.attribute):
        raise BadInput(f"{config.truth!r} cannot both rank the items and be the truth that measures them.", "truth")
    return as_polars(data, config.id, *config.text, *config.attribute, config.truth)


def _precision(truth: pl.Series, by_rules: Ranked, by_cosine: Ranked) -> Precision:
    """Measures precision on the items that have a relative. One with fewer than `top` is asked for only that many."""
    groups = encode_items(truth).codes
    relatives = np.where(groups >= 0, np.bincount(groups + 1)[groups + 1] - 1, 0)
    asked, top = np.flatnonzero(relatives), min(TOP, by_rules.columns.shape[1])
    if not len(asked):
        raise BadInput(f"No two items agree on {truth.name}, so it cannot measure anything.", "truth")
    wanted = np.minimum(relatives[asked], top)

    def shares(ranked: Ranked) -> NDArray[np.float64]:
        agree = np.append(groups, -1)[ranked.columns[asked, :top]] == groups[asked, None]
        return np.asarray((agree & (np.arange(top) < wanted[:, None])).sum(axis=1) / wanted)

    ranking, cosine = shares(by_rules), shares(by_cosine)
    return Precision(
        top=top,
        items=len(asked),
        ranking=Estimate.of(ranking, groups[asked]),
        cosine=Estimate.of(cosine, groups[asked]),
        gain=Estimate.of(ranking - cosine, groups[asked], least=-1),
    )
