import multiprocessing
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import psutil
import pytest

from penchant_models.errors import BadInput
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.fit import fit

VISIT = {"stay": 21, "lead": 12.5, "channel": "web", "member": True}


def test_a_level_scores_alike_alone_in_a_batch_and_in_any_spelling(model):
    channels = ["app", "web", "WEB ", "kiosk", "phone"]
    scored = model.score(pl.DataFrame([VISIT | {"channel": channel} for channel in channels]))
    alone = [model.scorer.explain(VISIT | {"channel": channel}) for channel in channels]

    assert [row.score for row in alone] == scored.scores.tolist()
    assert [row.segment for row in alone] == scored.segments.to_list()
    assert alone[0].score < alone[1].score == alone[2].score
    assert alone[3].score == alone[4].score


def test_an_unseen_level_is_scored_as_the_rare_ones_were(visits):
    rare = pl.int_range(pl.len()) < 400
    data = visits.with_columns(
        channel=pl.when(rare).then(pl.format("agent {}", pl.int_range(pl.len()) // 4)).otherwise("channel"),
        bought=pl.when(rare).then(pl.col("lead") < 100).otherwise("bought"),
    )
    scorer = fit(data, PropensityConfig(target="bought")).scorer
    kiosk, agent, web = (
        scorer.explain(VISIT | {"stay": 2, "channel": name}).score for name in ("kiosk", "agent 7", "web")
    )
    assert kiosk == agent > web + 0.2


def test_names_and_values_may_come_in_any_spelling(model):
    sent = {" STAY": "21", "Lead": "1.25e1", "channel": "Web", "member": "yes", "colour": "red"}
    assert model.scorer.explain(sent) == model.scorer.explain(VISIT)
    assert model.scorer.values(sent) == {"stay": 21, "lead": 12.5, "channel": "web", "member": 1}


@pytest.mark.parametrize("wrong", ["three weeks", "1,5", float("inf"), "1e999", 10**400, [21], True, "yes"])
def test_a_wrong_type_names_its_field(model, wrong):
    with pytest.raises(BadInput, match="not a number") as refusal:
        model.scorer.explain(VISIT | {"Stay": wrong})
    assert refusal.value.field == "Stay"


def test_absent_null_and_blank_are_all_missing(model):
    absent = model.scorer.explain({"stay": 3})
    assert absent.values == [3, None, None, None]
    assert model.scorer.explain({"stay": 3, "lead": "NULL", "channel": " ", "member": None}) == absent
    frame = pl.DataFrame({"stay": [3], "lead": [float("nan")], "channel": [None], "member": [""]})
    assert model.score(frame).scores[0] == absent.score


def test_a_feature_that_pages_do_not_send_counts_as_the_average_of_its_values(model, visits):
    """Not as its commonest value, though seven in ten visitors are not members."""
    guest, member, unsent = (log_odds(model, visits.with_columns(member=flag)) for flag in (False, True, None))
    assert ((unsent - guest).mean() / (member - guest).mean()) == pytest.approx(0.3, abs=0.12)


def test_a_visitor_of_whom_nothing_is_known_is_average_and_has_no_reasons(model):
    assert np.abs(model.scorer.explain({}).contributions).max() < 0.1


def log_odds(model, frame):
    return model.score(frame).shap.sum(axis=1)


def test_a_batch_names_the_column_that_is_absent_or_wrong(model, visits):
    with pytest.raises(BadInput, match="no column for: lead"):
        model.score(visits.drop("lead"))
    with pytest.raises(BadInput, match="'stay', 'long' is not a number"):
        model.score(visits.with_columns(stay=pl.lit("long")))
    with pytest.raises(BadInput, match="'stay', True is not a number"):
        model.score(visits.with_columns(stay=True))
    assert model.score(visits[:0]).to_frame(explain=True).shape == (0, 7)


def test_days_and_new_names_hold_in_training_and_serving(visits):
    out = [date(2026, 1, 1) + timedelta(days=row % 300) for row in range(len(visits))]
    back = [day + timedelta(days=stay) for day, stay in zip(out, visits["stay"], strict=True)]
    data = visits.drop("stay").with_columns(OUT_DT=pl.Series(out), back=pl.Series(back)).rename({"channel": "CH"})
    config = PropensityConfig(
        target="bought", days={"nights": ("OUT_DT", "back")}, rename={"CH": "channel", "OUT_DT": "out"}
    )
    model = fit(data, config)
    scorer = model.scorer

    assert model.report.features[0].name == "nights"
    assert scorer.inputs == {"lead", "member", "channel", "ch", "nights", "out", "out_dt", "back"}
    by_dates = scorer.explain({"out": "2027-02-20", "back": "2027-03-13T09:30:00Z", "channel": "web", "nights": 2})
    assert by_dates == scorer.explain({"nights": 21, "CH": "web"})
    assert [scorer.explain(row).score for row in data[:50].to_dicts()] == model.score(data[:50]).scores.tolist()
    with pytest.raises(BadInput, match="not a date") as refusal:
        scorer.explain({"out": "3/4/2027"})
    assert refusal.value.field == "out"


def test_pandas_frames_score_like_polars_frames(model, visits):
    frame = visits.to_pandas().astype({"channel": "category", "stay": "Int32"})
    np.testing.assert_array_equal(model.score(frame).shap, model.score(visits).shap)


def test_a_server_imports_nothing_heavy():
    heavy = "{'xgboost', 'shap', 'sklearn', 'polars', 'numba', 'scipy', 'pandas'}"
    code = f"import sys, penchant_models.propensity.scorer; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_scorer_loaded_before_a_fork_answers_after_it_on_one_thread(model):
    def answer():
        queue.put((model.scorer.explain(VISIT).score, psutil.Process().num_threads()))

    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=answer, daemon=True)
    child.start()
    assert queue.get(timeout=30) == (model.scorer.explain(VISIT).score, 1)
    child.join()
