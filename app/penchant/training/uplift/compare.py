"""A new uplift version beside the live one, by what each would have earned in the new test."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant.training.comparison import Comparison
from penchant.training.stored import Stored
from penchant_models.uplift.batch import score
from penchant_models.uplift.evidence import Evidence, best_arms
from penchant_models.uplift.report import UpliftReport
from penchant_models.uplift.scorer import Scorer


def compare(new: Stored[UpliftReport, Scorer], live: Stored[UpliftReport, Scorer]) -> Comparison:
    """The new version's choices are blind to each row. The live one's are too, wherever it kept a blind one."""
    evidence = Evidence.of(new.rows("evidence"))
    theirs = evidence.gains_of(_choices(live, evidence))
    ours, nobody = evidence.gains_of(best_arms(evidence.blind)), new.report.policies[0].earns.value / 1000
    comparison = Comparison.of(
        "earnings a visitor", "visitors", np.abs([nobody + theirs.mean()]), ours - theirs, evidence.groups
    )
    return replace(comparison, favours_live=True)


def _choices(live: Stored[UpliftReport, Scorer], rows: Evidence) -> NDArray[np.intp]:
    """The live version's arm for each row. Its served trees would flatter it on rows from which they learned.

    A row keeps its fold from one version to the next, so the choice for the same features in that fold is blind to it.
    """
    served = best_arms(score(live.scorer, rows.features).gains)
    own = Evidence.of(live.rows("evidence"))
    if not live.report.effects_differ or {*own.features.columns} - {*rows.features.columns}:
        return served

    def keys(evidence: Evidence) -> pl.DataFrame:
        features = evidence.features.select(own.features.columns).cast(pl.String)
        return pl.DataFrame({"features": features.hash_rows(), "fold": evidence.folds})

    blind = keys(own).with_columns(choice=best_arms(own.blind)).unique(["features", "fold"])
    found = keys(rows).join(blind, ["features", "fold"], "left", maintain_order="left")["choice"]
    return found.fill_null(pl.Series(served)).to_numpy()
