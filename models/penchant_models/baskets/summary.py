"""A baskets report, in words and tables."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from pydantic import JsonValue

from penchant_models.errors import Option
from penchant_models.summary import Block, Facts, Grid, Note, estimated, shown

if TYPE_CHECKING:
    from penchant_models.baskets.report import BasketsReport, HeldOut, Rule, Thresholds

SHOWN = 10
_FOR_PLOTS = {"scatter", "top_rules", "names", "by_hour", "by_weekday"}


def headline(report: BasketsReport) -> dict[str, JsonValue]:
    return report.model_dump(mode="json", exclude=_FOR_PLOTS)


def summarise(report: BasketsReport) -> Iterator[Block]:
    yield _data(report)
    items = [
        [named([row.item], {row.item: row.name} if row.name else {}), f"{row.count:,}", f"{row.support:.1%}"]
        for row in report.item_frequencies[:SHOWN]
    ]
    yield Grid("Commonest items", ["Item", "Baskets", "Share"], items)
    counts = f"{report.significant_rules:,} significant, {report.redundant_rules:,} redundant"
    yield Facts(
        "Mining",
        {
            **_thresholds(report.thresholds),
            "Itemsets": f"{report.itemsets:,}, of {report.frequent_items:,} frequent items",
            "Rules": f"{report.rules:,} ({counts}, {report.offer_rules:,} give offers)",
        },
    )
    if report.top_rules:
        yield rule_grid("Rules with the most leverage", report.top_rules[:SHOWN], report.names)
    yield _check(report.held_out) if report.held_out else Note("Offers could not be checked on held-out baskets.")
    if report.held_out and report.held_out.calibration:
        yield report.held_out.calibration.grid()
    if report.fees:
        fees = named(report.fees, report.names)
        yield Note(
            f"Taken as postage or fees, and never offered: {fees}. If one is a product, name it with {Option('keep')}."
        )


def rule_grid(title: str, rules: Sequence[Rule], names: Mapping[str, str], also: str | None = None) -> Grid:
    """`also` is a measure to show beside the usual ones."""
    extra = [also] if also and also not in ("count", "support", "confidence", "lift") else []
    rows = [
        [
            *(named(side, names) for side in (rule.antecedent, rule.consequent)),
            *(f"{rule.count:,}", f"{rule.support:.2%}", f"{rule.confidence:.1%}", f"{rule.lift:.2f}"),
            *(shown(getattr(rule, measure), ".3g").replace("–", "∞") for measure in extra),
            "not significant" if not rule.significant else "redundant" if rule.redundant else "",
        ]
        for rule in rules
    ]
    measures = ["Baskets", "Support", "Confidence", "Lift", *(name.replace("_", "-").capitalize() for name in extra)]
    return Grid(title, ["With", "Also bought", *measures, ""], rows)


def named(items: Sequence[str], names: Mapping[str, str]) -> str:
    return ", ".join(f"{names[item]} ({item})" if item in names else item for item in items)


def _data(report: BasketsReport) -> Facts:
    sizes, counts = list(report.basket_sizes), list(report.basket_sizes.values())
    mean = sum(size * count for size, count in report.basket_sizes.items()) / report.baskets
    median = sizes[bisect_left(list(accumulate(counts)), report.baskets / 2)]
    single = report.basket_sizes.get(1, 0) / report.baskets
    facts = {
        "Baskets": f"{report.baskets:,}",
        "Items": f"{report.items:,}",
        "Basket size": f"median {median}, mean {mean:.1f}, largest {sizes[-1]:,}; {single:.0%} hold one item",
    }
    if report.left_out:
        facts["Rows left out"] = "; ".join(f"{reason}: {rows:,}" for reason, rows in report.left_out.items())
    return Facts("Data", facts)


def _thresholds(used: Thresholds) -> dict[str, str]:
    texts = {
        "min_support": ("Least support", f"{used.min_support:g}" + (" of the weight" if used.weighted else "")),
        "min_confidence": ("Least confidence", f"{used.min_confidence:g}"),
        "max_length": ("Most items", str(used.max_length or "no limit")),
    }
    return {
        label: text + (f" (chosen; set it with {Option(field)})" if field in used.chosen else "")
        for field, (label, text) in texts.items()
    }


def _check(check: HeldOut) -> Facts:
    which = f"the latest {check.fired.total:,}" if check.latest else f"{check.fired.total:,} random"
    return Facts(
        f"One item hidden from each of {which} baskets, held out (95% intervals)",
        {
            "In the top 10 offers": estimated(check.hit_rate, ".1%"),
            "In the top 10 best-sellers": estimated(check.best_seller_hit_rate, ".1%"),
            "Carts where a rule fired": estimated(check.fired, ".1%"),
        },
    )
