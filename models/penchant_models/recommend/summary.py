"""A recommender's report, in figures for programs and in words for people."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import JsonValue

from penchant_models.estimates import Estimate
from penchant_models.summary import Block, Facts, Grid, Note, estimated

if TYPE_CHECKING:
    from penchant_models.recommend.report import Metrics, RecommenderReport, Situation


METHOD_NAMES = {
    "best_sellers": "Best-sellers",
    "most_bought": "Their own most-bought",
    "item_knn": "Item neighbours",
    "user_knn": "User neighbours",
    "ease": "EASE",
    "als": "ALS",
    "svd": "SVD",
    "slope_one": "Slope One",
}
_SITUATIONS: dict[str, dict[Situation, str]] = {
    "Hit rate when less is known": {
        "anonymous_cart": "Cart alone",
        "one_item": "Product page",
        "customer_alone": "Customer alone",
    },
    "Hit rate of a list of only one kind of item": {"repeat": "Bought before", "new": "New to the customer"},
}


def headline(report: RecommenderReport) -> dict[str, JsonValue]:
    return {
        **report.model_dump(mode="json", exclude={"metrics", "compared"}),
        "metrics": figures(report.metrics),
        "intervals": {name: [value.low, value.high] for name, value in report.metrics if isinstance(value, Estimate)},
        "compared": [{"method": r.method, "settings": r.settings, **figures(r.metrics)} for r in report.compared],
    }


def figures(metrics: Metrics) -> dict[str, JsonValue]:
    values = dict(metrics) | {f"hit_rate_{name}": rate for name, rate in metrics.hit_rate_by_situation.items()}
    del values["hit_rate_by_situation"], values["hit_rate_visit"]
    return {name: value.value if isinstance(value, Estimate) else value for name, value in values.items()}


def summarise(report: RecommenderReport) -> Iterator[Block]:
    held_out = f"orders from {report.held_out_from}" if report.held_out_from else "orders drawn at random"
    yield Facts(
        "Recommender",
        {
            "Data": f"{report.lines:,} lines, {report.orders:,} orders, {report.customers:,} customers, "
            f"{report.items:,} items",
            "Served": _served(report),
            "Tested on": f"{report.test_cases:,} items hidden from {held_out}",
        },
    )
    rows = {f"{METHOD_NAMES[result.method]}, {result.settings}": result.metrics for result in report.compared}
    rows["As served"] = report.metrics
    rated = any(metrics.rmse for metrics in rows.values())
    yield Grid(
        "The top 10 on held-out orders, with 95% intervals",
        ["", "Hit rate", "NDCG", "Coverage", "Popular", *["RMSE"] * rated],
        [
            [name, estimated(m.hit_rate), estimated(m.ndcg), f"{m.coverage:.0%}", f"{m.concentration:.0%}"]
            + [estimated(m.rmse)] * rated
            for name, m in rows.items()
        ],
    )
    yield Note("Coverage: the items ever offered. Popular: the offers that go to the best-selling 1%.", "quiet")
    for title, columns in _SITUATIONS.items():
        if situations := [situation for situation in columns if situation in report.metrics.hit_rate_by_situation]:
            rates = [[name, *(estimated(m.hit_rate_by_situation[s]) for s in situations)] for name, m in rows.items()]
            yield Grid(title, ["", *map(columns.__getitem__, situations)], rates)
    if report.new_share is not None:
        yield Note(
            f"{report.new_share:.0%} of what known customers bought was new to them. "
            "An experience's `novelty` asks for such items, for repeats, or for a mix.",
            "quiet",
        )
    if report.sellers_on_product_pages:
        yield Note("With one item and no customer to go by, best-sellers did better, so such a page gets those.")
    if report.calibration:
        yield report.calibration.grid()
    for method, reason in report.left_out.items():
        yield Note(f"Left out {METHOD_NAMES[method]}: it {reason}.", "quiet")


def _served(report: RecommenderReport) -> str:
    carts, tastes = (
        " and ".join(map(METHOD_NAMES.__getitem__, m)) for m in (report.cart_methods, report.customer_methods)
    )
    customers = f", {tastes} for customers" if tastes else ""
    if report.served == "blend":
        history = ", their own history" if tastes and report.repeats else ""
        return f"A blend of {carts} for carts{customers}{history}, and recent sales"
    return f"{carts} for carts{customers}" if carts else METHOD_NAMES[report.served]
