import numpy as np
import polars as pl
import pytest

from penchant_models.experiments.analysis import analyze
from penchant_models.experiments.config import AnalysisConfig
from penchant_models.experiments.extremes import cap_of

ORDINARY = np.arange(1.0, 124)


@pytest.mark.parametrize(
    ("amounts", "cap"),
    [
        ([*ORDINARY, *[0] * 10_000], None),
        ([*ORDINARY, 12_000], 130),
        ([*ORDINARY, -12_000, 9000, 1e12], 130),
        ([*ORDINARY, *[5000] * 4], None),
        ([*ORDINARY / 1000, 12], 0.13),
        ([1] * 18 + [1e6], None),
    ],
)
def test_only_a_few_amounts_far_beyond_the_rest_are_capped(amounts, cap):
    assert cap_of(np.array(amounts, float)) == cap


def test_a_files_winner_wins_despite_an_amount_in_cents_unless_the_cap_is_off():
    rows = pl.DataFrame(
        {"arm": ["a"] * 500 + ["b"] * 500, "spend": [9000] + [90] * 49 + [0] * 450 + [90] * 120 + [0] * 380}
    )
    with_cap, without = (
        analyze(rows, AnalysisConfig(arm="arm", control="a", metric="spend", cap=cap)) for cap in (True, False)
    )
    assert (with_cap.verdict, with_cap.comparisons[0].control_mean, with_cap.capped[0].largest) == ("ship", 9, 9000)
    assert (without.verdict, without.capped) == ("stop", [])
