"""How a model treats the groups of a sensitive column, which it never saw, and what it may see of them anyway."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.propensity.bins import binning
from penchant_models.propensity.columns import normalise
from penchant_models.propensity.features import Feature, Schema
from penchant_models.propensity.quality import HeldOut, estimate
from penchant_models.propensity.report import GroupAudit, GroupShare, Proxy
from penchant_models.propensity.screening import MAX_LEVELS, common_levels, kind_of

MIN_GROUP_ROWS = 20
"""Figures for a smaller group would say little, and might describe a person."""
MIN_ASSOCIATION = 0.1
_LEVELS = 20
_RANGES = 5


def group_labels(column: pl.Series) -> pl.Series:
    """Each row's group: its level, or for numbers and dates its fifth."""
    kind = kind_of(column) or "category"
    values = normalise(column, kind)
    feature = Feature(name=column.name, kind=kind, levels=common_levels(column) if kind == "category" else ())
    scheme = binning(feature, values, _LEVELS if values.n_unique() <= 10 or kind == "category" else _RANGES)
    return pl.Series(column.name, scheme.all_labels).gather(scheme.assign(values))


def audit_groups(
    labels: pl.Series, scores: NDArray[np.float64], held_out: HeldOut, audiences: Mapping[str, NDArray[np.bool_]]
) -> tuple[GroupAudit, ...]:
    """The groups, largest first. Every array is of the held-out rows, and `audiences` marks each one's members."""
    audits = []
    for label, inside in _groups(labels):
        own, own_scores = held_out.among(inside), scores[inside]
        audit = GroupAudit(
            group=label,
            rows=len(own_scores),
            share=held_out.mean(inside)[0],
            mean_score=estimate(own.mean(own_scores), 0, 1),
            rate=estimate(own.mean(own.bought), 0, 1),
            calibration_gap=estimate(own.mean(own_scores - own.bought)),
            calibration_error=own.calibration_error(own_scores),
            audience_share={
                name: held_out.mean(inside, members)[0] for name, members in audiences.items() if members.any()
            },
            audience_reach={name: own.mean(members[inside])[0] for name, members in audiences.items()},
        )
        audits.append(audit)
    return tuple(sorted(audits, key=lambda audit: -audit.share))


def group_shares(labels: pl.Series, held_out: HeldOut, members: NDArray[np.bool_]) -> tuple[GroupShare, ...]:
    """The groups, largest first, in one audience; none if it is too small to describe."""
    shares = [
        GroupShare(
            group=label,
            of_everyone=held_out.mean(inside)[0],
            of_audience=estimate(held_out.mean(inside, members), 0, 1),
            reach=estimate(held_out.mean(members, inside), 0, 1),
        )
        for label, inside in (_groups(labels) if members.sum() >= MIN_GROUP_ROWS else ())
    ]
    return tuple(sorted(shares, key=lambda share: -share.of_everyone))


def _groups(labels: pl.Series) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    for label in labels.unique().sort():
        if (inside := (labels == label).to_numpy()).sum() >= MIN_GROUP_ROWS:
            yield label, inside


def find_proxies(labels: pl.Series, schema: Schema, values: pl.DataFrame) -> tuple[Proxy, ...]:
    groups = labels.rank("dense").to_numpy().astype(np.intp)
    proxies = []
    for feature, column in zip(schema.features, values, strict=True):
        bins = binning(feature, column, MAX_LEVELS if feature.kind == "category" else _LEVELS).assign(column)
        proxies.append(Proxy(feature=feature.name, association=_cramers_v(groups, bins)))
    strong = [proxy for proxy in proxies if proxy.association >= MIN_ASSOCIATION]
    return tuple(sorted(strong, key=lambda proxy: -proxy.association))


def _cramers_v(first: NDArray[np.intp], second: NDArray[np.intp]) -> float:
    """With the correction of Bergsma (2013), without which any feature of many levels would look like a proxy."""
    width, rows = second.max() + 1, len(first)
    counts = np.bincount(first * width + second, minlength=(first.max() + 1) * width).reshape(-1, width)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    freedom = np.array(counts.shape) - 1
    phi_squared = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1 - freedom.prod() / (rows - 1)
    most = (freedom - freedom**2 / (rows - 1)).min()
    return float(np.sqrt(np.clip(phi_squared / most, 0, 1))) if most > 0 else 0.0
