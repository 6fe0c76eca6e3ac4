"""The best readable audience of a given reach.

The search maximises the model's mean score, not the rate of purchases: the score has had most of the luck averaged out
of it, so a rule that is tuned closely to it still holds on new visitors. It sees no held-out row.
"""

import numpy as np
import polars as pl

from penchant_models.arrays import Floats
from penchant_models.audiences.bins import BinnedFeature, Bins
from penchant_models.audiences.climb import Climber
from penchant_models.audiences.config import SearchConfig
from penchant_models.audiences.kernels import Goal
from penchant_models.audiences.labelled import Labelled
from penchant_models.audiences.measure import measure, top_means
from penchant_models.audiences.report import AudienceReport
from penchant_models.audiences.rule import Rule
from penchant_models.compiling import announce_compiling
from penchant_models.config import Progress, silent
from penchant_models.errors import BadInput, NoSignal

MAX_ROWS = 50_000
MAX_FEATURES, SCREENING_ROWS = 32, 8000
RESTARTS = 36
CONDITION_COST = 0.003
"""The share of the model's lift that a condition must add."""
STIFFNESSES = (0.3, 8, 200)
"""How hard each stage of a climb pulls towards the reach. In the last, a miss of 0.3 points at 10% costs 2% of lift."""
PRICE = 0.85
"""A rule's last rows are worth less than the model's: this share of their score above the mean."""
SLACK = 0.017
"""A condition that picks no better rows is not kept to mend a miss this small: half a point at 10%."""
REACH_TOLERANCE = 0.015


def find(data: Labelled, config: SearchConfig, progress: Progress = silent) -> AudienceReport:
    """Searches the rows that are not held out, and measures the rule on those that are.

    Raises NoSignal unless the rule's held-out lift is above 1 beyond chance.
    """
    with announce_compiling(progress):
        rule, dated = _search(data, config)
    report = measure(rule, data)
    if not report.above_average:
        raise NoSignal(_why_not(report, config))
    notes = [
        f"{name} was left out: it counts calendar time, so a rule on it would not carry forward." for name in dated
    ]
    if abs(report.reach - config.reach) > REACH_TOLERANCE:
        cause = "the features allow no good rule nearer, or those rows differ from the rest"
        if report.reach_low <= config.reach <= report.reach_high:
            cause = "chance explains that much, among so few independent rows"
        notes.append(f"The rule reaches {report.reach:.1%} of the held-out rows, not {config.reach:.1%}: {cause}.")
    return report.model_copy(update={"notes": tuple(notes)})


def _search(data: Labelled, config: SearchConfig) -> tuple[Rule, list[str]]:
    if data.scores is None:
        raise BadInput("The search needs a classifier's score for each row.", "scores")
    features = data.features_without(config.without)
    if not features:
        raise BadInput("Every feature is kept out of the search.", "without")
    rng = np.random.default_rng(config.seed)
    rows = data.training_sample(MAX_ROWS, rng)
    weights = data.weights[rows] / data.weights[rows].sum()
    scores, frame = data.scores[rows], data.features.select(features)[rows]
    dated = list[str]()
    if frame.width > MAX_FEATURES:
        features, dated = promising(frame, _gains(scores, weights, config.reach)[0], weights, rng)
    bins = Bins(frame.select(features))
    rule = best_of_reach(bins, scores, weights, config, RESTARTS, rng)
    if rule is None:
        raise NoSignal("No feature that a rule may test tells visitors apart.")
    return rule, dated + bins.dated


def best_of_reach(
    bins: Bins, scores: Floats, weights: Floats, config: SearchConfig, restarts: int, rng: np.random.Generator
) -> Rule | None:
    """The rule of the config's reach whose rows have the highest mean score. The weights add up to 1."""
    gains, price = _gains(scores, weights, config.reach)
    variance = config.reach * (1 - config.reach)
    goals = [Goal(PRICE * price, CONDITION_COST, config.reach, stiffness / variance) for stiffness in STIFFNESSES]
    slack = SLACK * variance**0.5
    return Climber(bins, gains, weights, config.max_clauses, config.max_conditions).search(goals, restarts, rng, slack)


def promising(
    frame: pl.DataFrame, gains: Floats, weights: Floats, rng: np.random.Generator
) -> tuple[list[str], list[str]]:
    """The features whose bins explain most of the score in a sample, beyond chance; and those that are dated."""
    rows = rng.permutation(len(frame))[:SCREENING_ROWS]
    bins, gains, weights = Bins(frame[rows]), gains[rows], weights[rows]

    def explained(feature: BinnedFeature) -> float:
        own = np.bincount(feature.codes, weights)
        # The products of different rows' gains in a bin, which add up to about 0 in a feature without effect.
        products = np.bincount(feature.codes, gains) ** 2 - np.bincount(feature.codes, gains**2)
        return float((products[own > 0] / own[own > 0]).sum())

    return [feature.name for feature in sorted(bins.features, key=explained)[-MAX_FEATURES:]], bins.dated


def _gains(scores: Floats, weights: Floats, reach: float) -> tuple[Floats, float]:
    """Each row's gain, on a scale where the model's own top rows add up to 1, and the price of the last of them."""
    mean, top = top_means(scores, scores, weights, np.array([1, reach]))
    if top - mean < 1e-9:
        raise NoSignal("The model gives every visitor the same score.")
    scaled = (scores - mean) / ((top - mean) * reach)
    return scaled * weights, float(np.quantile(scaled, 1 - reach, weights=weights, method="inverted_cdf"))


def _why_not(report: AudienceReport, config: SearchConfig) -> str:
    opening = f"No audience of {config.reach:.1%} buys clearly more than everyone else."
    if report.lift is None:
        return f"{opening} The best rule selects none of the {report.held_out_rows:,} held-out rows."
    return (
        f"{opening} On the {report.rows:,} held-out rows that it selects, the best rule has lift {report.lift:.2f} "
        f"(95% interval {report.lift_low:.2f} to {report.lift_high:.2f}). A wider reach or more rows may show one."
    )
