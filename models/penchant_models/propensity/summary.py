"""A propensity model's report, in figures for programs and in words for people."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import JsonValue

from penchant_models.errors import Option
from penchant_models.segments.summary import segments_grid
from penchant_models.summary import Block, Facts, Grid, Note, estimated

if TYPE_CHECKING:
    from penchant_models.propensity.report import Audit, PropensityReport, Quality


_FEATURES_SHOWN = 12


def headline(report: PropensityReport) -> dict[str, JsonValue]:
    return {
        "rows": report.rows,
        "features": [feature.name for feature in report.features],
        "left_out": dict(report.left_out),
        "questions": dict(report.questions),
        "rate": report.rate,
        "trees": report.trees,
        "depth": report.depth,
        "split": report.split.model_dump(),
        "metrics": _values(report.quality),
        "intervals": {name: [figure.low, figure.high] for name, figure in report.quality},
        "baselines": {
            "base_rate": _values(report.base_rate.quality),
            "logistic_regression": _values(report.logistic_regression.quality),
            "previous": _values(report.previous.quality) if report.previous else None,
        },
        "importance": {
            feature.name: {"shap": feature.shap_importance.value, "permutation": feature.permutation_importance.value}
            for feature in report.features
        },
        "segments": [segment.model_dump(mode="json") for segment in report.segments.segments],
        "audits": [audit.model_dump(mode="json") for audit in report.audits],
    }


def summarise(report: PropensityReport) -> Iterator[Block]:
    top, split = report.gains[9], report.split
    measured = f"{split.held_out:,} held-out rows, of which {report.measured_rate:.1%} bought"
    yield Facts(
        f"Predicting {report.target}",
        {
            "Learned from": f"{split.learned:,} rows, of which {report.rate:.1%} bought",
            "Measured on": "the same rows, each quarter held out in turn" if split.cross_fitted else measured,
            "Split": split.method,
            "Model": f"{report.trees} trees of depth {report.depth} on {len(report.features)} features",
            "Best 10%": f"buy {estimated(top.lift, '.2f')} times as often as the average visitor",
        },
    )
    yield from _comparison(report)
    rows = [(f"{part.share:.0%}", f"{part.score:.1%}", estimated(part.rate, ".1%")) for part in report.calibration]
    yield Grid("Scores, against what was bought", ("Visitors", "Mean score", "Bought"), rows)
    yield _importance(report)
    if report.left_out:
        yield Grid(f"Left out ({Option('keep')} uses one anyway)", ["Column", "Why"], list(report.left_out.items()))
    found = report.segments
    yield segments_grid(f"Segments, on held-out rows of which {found.base_rate:.1%} bought", found.segments)
    for audit in report.audits:
        yield from _audit(audit)
    for name, reason in report.questions.items():
        yield Note(
            f"Is {name} known before the purchase? {reason[0].upper()}{reason[1:]}. "
            f"If not, leave it out with {Option('drop')}.",
            "warning",
        )


def _values(quality: Quality) -> dict[str, JsonValue]:
    return {name: figure.value for name, figure in quality}


def _comparison(report: PropensityReport) -> Iterator[Block]:
    rivals = {
        "The version before": report.previous,
        "Logistic regression": report.logistic_regression,
        "The base rate": report.base_rate,
    }
    qualities = {"This model": report.quality} | {name: rival.quality for name, rival in rivals.items() if rival}
    yield Grid(
        "On held-out rows, with 95% intervals",
        ["", "AUC", "Log loss", "Calibration error"],
        [[name, *(estimated(figure) for _, figure in quality)] for name, quality in qualities.items()],
    )
    if report.rate_moved:
        yield Note(
            "The purchase rate has moved over time. The model is recalibrated to the latest rows, but its held-out "
            "figures are from before that. Retrain it often.",
            "warning",
        )
    for name, rival in rivals.items():
        if rival and rival.gain.high < 0:
            yield Note(f"{name} is clearly better on these rows, by {-rival.gain.value:.4f} in log loss.", "warning")


def _importance(report: PropensityReport) -> Grid:
    rows = [
        [feature.name, estimated(feature.shap_importance), estimated(feature.permutation_importance, "z.4f")]
        for feature in report.features[:_FEATURES_SHOWN]
    ]
    part = f" (the top {len(rows)} of {len(report.features)})" if len(rows) < len(report.features) else ""
    return Grid(f"What matters{part}", ["Feature", "Mean |SHAP|", "Log loss added by shuffling it"], rows)


def _audit(audit: Audit) -> Iterator[Block]:
    yield calibration_by_group(audit)
    if audiences := list(audit.groups[0].audience_share) if audit.groups else []:
        yield Grid(
            f"Each group's share of the audiences, by {audit.column}",
            ["Group", "Everyone", *audiences],
            [
                [group.group, *(f"{share:.1%}" for share in (group.share, *group.audience_share.values()))]
                for group in audit.groups
            ],
        )
    yield stand_ins(audit)


def calibration_by_group(audit: Audit) -> Grid:
    return Grid(
        f"Audit by {audit.column}",
        ["Group", "Share", "Mean score", "Bought", "Score − bought"],
        [
            [
                group.group,
                f"{group.share:.1%}",
                f"{group.mean_score.value:.1%}",
                f"{group.rate.value:.1%}",
                estimated(group.calibration_gap, "+.1%"),
            ]
            for group in audit.groups
        ],
    )


def stand_ins(audit: Audit) -> Note:
    proxies = ", ".join(f"{proxy.feature} ({proxy.association:.2f})" for proxy in audit.proxies[:5])
    if proxies:
        return Note(f"Features that stand in for {audit.column}, from 0 to 1: {proxies}.", "warning")
    return Note(f"No single feature stands in for {audit.column}.")
