"""Segments as a table for people."""

from collections.abc import Iterable

from penchant_models.segments.report import Segment
from penchant_models.summary import Grid, shown, with_interval


def segments_grid(heading: str, segments: Iterable[Segment]) -> Grid:
    columns = ["Segment", "Name", "Share", "Bought", "Rule", "Precision", "Recall"]
    return Grid(heading, columns, [_row(segment) for segment in segments])


def _row(segment: Segment) -> list[str]:
    bought = with_interval(segment.rate, segment.rate_low, segment.rate_high, ".1%")
    precision, recall = shown(segment.precision, ".0%"), shown(segment.recall, ".0%")
    return [segment.title, segment.name, f"{segment.share:.1%}", bought, segment.description, precision, recall]
