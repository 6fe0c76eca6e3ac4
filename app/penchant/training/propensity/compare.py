"""Two versions are compared by log loss, on held-out rows that the live one did not learn from either."""

import polars as pl

from penchant.domain.sources import JOURNAL
from penchant.training.comparison import Comparison, require_enough
from penchant.training.propensity.journal import AT, VISITOR, WEIGHT
from penchant.training.propensity.options import Options
from penchant.training.run import Run
from penchant.training.stored import Stored
from penchant_models.errors import NoSignal
from penchant_models.propensity.batch import score
from penchant_models.propensity.quality import HeldOut
from penchant_models.propensity.report import PropensityReport
from penchant_models.propensity.scorer import Scorer
from penchant_models.propensity.split import are_held_out, hash_rows
from penchant_models.propensity.trials import held_out_scores
from penchant_models.values import fold

_SPLIT = ("seed", "id", "together", "time", "trials")
_Model = Stored[PropensityReport, Scorer]


def objections(new: Stored, live: Stored) -> list[str]:
    """In the journal a target is only a name, and options say which purchase or event it stands for."""
    now, then = map(_counted_as_outcome, (new, live))
    if new.origin.source == JOURNAL and then and now != then:
        return [f"It counts {now} as the outcome, and version {live.version.version} counts {then}."]
    return []


def _counted_as_outcome(model: Stored) -> str:
    """Empty for a version that learned from a file and was not told."""
    options = Options.model_validate(model.origin.options)
    named = options.outcome_item or [options.outcome_event]
    if not any(named) and model.origin.source == JOURNAL:
        named = [options.offer or options.target]
    return " or ".join(sorted(fold(name) for name in named if name))


def compare(run: Run[Options], new: _Model, live: _Model) -> Comparison:
    report, rival = new.report, new.report.previous
    if rival is None:
        raise NoSignal("The data lacks some of its features.")
    unseen = bool(run.options.test) or _splits_alike(run, report, live)
    if not unseen and run.data == JOURNAL and run.rows is not None:
        return _on_later_sessions(run, run.rows, new.scorer, live)
    require_enough(count := rival.rows or report.split.measured, "held-out rows")
    rows = f"{count:,} held-out rows"
    return Comparison("log loss", rows, rival.quality.log_loss.value, rival.gain, favours_live=not unseen)


def _splits_alike(run: Run[Options], report: PropensityReport, live: _Model) -> bool:
    """A row's part then follows from the row alone, so what is held out now was held out before, or is new."""
    then, now = live.origin.options, run.options.model_dump(mode="json")
    if then.get("test") or any(then.get(option) != now[option] for option in _SPLIT):
        return False
    return bool(run.options.unit or run.options.time) or _columns(report) == _columns(live.report)


def _columns(report: PropensityReport) -> set[str]:
    return {*(feature.name for feature in report.features), *report.left_out}


def _on_later_sessions(run: Run[Options], rows: pl.DataFrame, new: Scorer, live: _Model) -> Comparison:
    """The live version's file may have been an export of the earlier ones."""
    rows = rows.filter(are_held_out(rows[VISITOR], run.options.seed))
    rows = rows.filter(pl.col(AT) > live.version.trained_at.replace(tzinfo=None))
    require_enough(len(rows), "held-out sessions")
    held_out = HeldOut(rows[run.options.target].to_numpy(), rows[WEIGHT].to_numpy(), hash_rows(rows, [VISITOR]))
    scores, live_scores = held_out_scores(new, rows), score(live.scorer, rows).scores
    loss = held_out.mean(held_out.losses(live_scores))[0]
    return Comparison("log loss", f"{len(rows):,} held-out sessions", loss, held_out.gain(scores, live_scores))
