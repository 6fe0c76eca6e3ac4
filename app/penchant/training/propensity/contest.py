"""Two versions are compared by log loss, on held-out rows that the live one did not learn from either."""

import polars as pl

from penchant.domain.kinds import PROPENSITY
from penchant.domain.sources import JOURNAL
from penchant.training.contest import Contest, require_enough
from penchant.training.propensity.journal import AT, VISITOR, WEIGHT
from penchant.training.propensity.options import Options
from penchant.training.run import Run, Trained
from penchant.training.stored import Stored
from penchant_models.errors import NoSignal
from penchant_models.propensity.batch import score
from penchant_models.propensity.quality import HeldOut
from penchant_models.propensity.report import PropensityReport
from penchant_models.propensity.scorer import Scorer
from penchant_models.propensity.split import are_held_out, hash_rows

_SPLIT = ("seed", "id", "together", "time", "trials")


def contest(run: Run[Options], trained: Trained, live: Stored) -> Contest:
    report = trained.report
    assert isinstance(report, PropensityReport)
    if report.previous is None:
        raise NoSignal("The data lacks some of its features.")
    if run.options.test or _splits_alike(run, report, live):
        require_enough(report.split.held_out, "held-out rows")
        rival = report.previous
        return Contest("log loss", f"{report.split.held_out:,} held-out rows", rival.quality.log_loss.value, rival.gain)
    if run.data == JOURNAL and run.rows is not None and trained.scorer:
        return _on_later_sessions(run, run.rows, Scorer.load(trained.scorer), live)
    raise NoSignal("Its data had other columns or another split, so it may have learned from the held-out rows.")


def _splits_alike(run: Run[Options], report: PropensityReport, live: Stored) -> bool:
    """A row's part then follows from the row alone, so what is held out now was held out before, or is new."""
    then, now = live.origin.options, run.options.model_dump(mode="json")
    if then.get("test") or any(then.get(option) != now[option] for option in _SPLIT):
        return False
    return bool(run.options.unit or run.options.time) or _columns(report) == _columns(live.of(PROPENSITY).report)


def _columns(report: PropensityReport) -> set[str]:
    return {*(feature.name for feature in report.features), *report.left_out}


def _on_later_sessions(run: Run[Options], rows: pl.DataFrame, new: Scorer, live: Stored) -> Contest:
    """The live version's file may have been an export of the earlier ones."""
    rows = rows.filter(are_held_out(rows[VISITOR], run.options.seed))
    rows = rows.filter(pl.col(AT) > live.version.trained_at.replace(tzinfo=None))
    require_enough(len(rows), "held-out sessions")
    held_out = HeldOut(rows[run.options.target].to_numpy(), rows[WEIGHT].to_numpy(), hash_rows(rows, [VISITOR]))
    scores, live_scores = score(new, rows).scores, score(live.of(PROPENSITY).scorer, rows).scores
    loss = held_out.mean(held_out.losses(live_scores))[0]
    return Contest("log loss", f"{len(rows):,} held-out sessions", loss, held_out.gain(scores, live_scores))
