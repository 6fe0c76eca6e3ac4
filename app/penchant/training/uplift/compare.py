"""A new uplift version beside the live one, by what each would have earned in the new test."""

from dataclasses import replace

import numpy as np

from penchant.training.comparison import Comparison
from penchant.training.stored import Stored
from penchant_models.uplift.batch import score
from penchant_models.uplift.evidence import Evidence, best_arms
from penchant_models.uplift.report import UpliftReport
from penchant_models.uplift.scorer import Scorer


def compare(new: Stored[UpliftReport, Scorer], live: Stored[UpliftReport, Scorer]) -> Comparison:
    """The new version's choices are blind to each row. The live one may have learned from some of them."""
    evidence = Evidence.of(new.rows("evidence"))
    theirs = evidence.gains_of(best_arms(score(live.scorer, evidence.features).gains))
    ours, nobody = evidence.gains_of(best_arms(evidence.blind)), new.report.policies[0].earns.value / 1000
    comparison = Comparison.of(
        "earnings a visitor", "visitors", np.abs([nobody + theirs.mean()]), ours - theirs, evidence.groups
    )
    return replace(comparison, favours_live=True)
