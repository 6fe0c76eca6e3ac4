"""Scores the answers to held-out cases."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from penchant_models.estimates import Estimate
from penchant_models.hidden_item import TOP, ndcg
from penchant_models.recommend.answers import Answer, Offered
from penchant_models.recommend.cases import Cases
from penchant_models.recommend.log import Log
from penchant_models.recommend.report import Metrics, Situation

POPULAR_SHARE = 0.01


def mean_ndcg(cases: Cases, offered: Offered) -> float:
    return float(ndcg(offered, cases.hidden).mean()) if len(cases) else 0.0


def measure(
    answer: Answer, test: Mapping[Situation, Cases], past: Log, rmse: Estimate | None = None
) -> tuple[Metrics, NDArray[np.float64]]:
    """The figures, and the NDCG of each visit."""
    offered = {situation: answer(cases) for situation, cases in test.items() if len(cases)}
    gains = {situation: ndcg(items, test[situation].hidden) for situation, items in offered.items()}
    hit_rates = {situation: Estimate.of(gain > 0, test[situation].people) for situation, gain in gains.items()}
    counts = np.bincount(offered["visit"].ravel(), minlength=past.item_count + 1)[:-1]
    popular = np.argsort(-past.orders.sum(axis=0), kind="stable")[: max(TOP, int(POPULAR_SHARE * past.item_count))]
    metrics = Metrics(
        hit_rate=hit_rates["visit"],
        ndcg=Estimate.of(gains["visit"], test["visit"].people),
        coverage=np.count_nonzero(counts) / past.item_count,
        concentration=counts[popular].sum() / max(counts.sum(), 1),
        rmse=rmse,
        hit_rate_by_situation=hit_rates,
    )
    return metrics, gains["visit"]
