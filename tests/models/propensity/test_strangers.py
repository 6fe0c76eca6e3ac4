"""A visitor gets no segment while the features that would decide it are missing."""

import numpy as np
import polars as pl

from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.fit import fit
from penchant_models.propensity.scorer import Scorer
from penchant_models.saved import Saved

KNOWN = {"stay": 20, "channel": "web", "member": True, "lead": 3}


def answer(scorer, *without):
    row = scorer.explain({name: value for name, value in KNOWN.items() if name not in without})
    return row.segment, scorer.missing_features(row.values)


def test_only_a_feature_that_would_decide_takes_the_segment_away(model):
    segment, lacking = answer(model.scorer)
    assert (segment, lacking) == (model.report.segments.segments[0].name, [])
    assert answer(model.scorer, "lead") == (segment, [])
    assert answer(model.scorer, "stay") == (None, ["stay"])
    assert answer(model.scorer, *KNOWN) == (None, ["stay", "channel", "member"])


def test_a_segment_given_in_part_ignorance_is_the_one_that_full_knowledge_gives(model, visits):
    random = np.random.default_rng(0)
    sparse = visits.with_columns(visits[name].set(pl.Series(random.random(3000) < 0.3), None) for name in KNOWN)
    given, truth = model.score(sparse).segments, model.score(visits).segments
    assert 0.3 < given.null_count() / 3000 < 0.7
    assert (given == truth).mean() > 0.97
    assert given[:300].to_list() == [model.scorer.explain(row).segment for row in sparse[:300].to_dicts()]


def test_a_blank_that_marks_a_segment_is_no_gap(visits):
    data = visits.with_columns(stay=pl.when(pl.col("stay") <= 14).then("stay"))
    scorer = fit(data, PropensityConfig(target="bought", segments=2)).scorer
    assert answer(scorer, "stay") == (scorer.segments.names[0], ["stay"])
    assert answer(scorer, *KNOWN)[0] is None


def test_a_model_of_the_first_release_turns_away_only_the_wholly_unknown(model):
    saved = model.scorer.save()
    manifest = model.scorer.manifest.model_dump_json(exclude={"needs", "forks"})
    old = Scorer.load(Saved(manifest, {name: array for name, array in saved.arrays.items() if "trial" not in name}))
    assert answer(old, "stay")[0] in old.segments.names
    assert answer(old, *KNOWN) == (None, ["stay", "channel", "member"])
