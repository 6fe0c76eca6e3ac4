"""The report on similar items, in figures for programs and in words for people."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import JsonValue

from penchant_models.errors import Option
from penchant_models.summary import Block, Facts, Grid, Note, estimated

if TYPE_CHECKING:
    from penchant_models.similar.report import SimilarReport


def headline(report: SimilarReport) -> dict[str, JsonValue]:
    return report.model_dump(mode="json")


def summarise(report: SimilarReport) -> Iterator[Block]:
    yield Facts(
        "Similar items",
        {
            "Items": f"{report.items:,}, with {report.words:,} distinct words",
            "Without similar items": f"{report.without_neighbours:,}",
            "Ranked by": f"fuzzy rules on {', '.join(report.inputs)}; `penchant offers rules MODEL` prints them",
        },
    )
    if not report.exact:
        yield Note("Many items share common words, so each such word led only to the items it weighs most in.", "quiet")
    if report.calibration:
        yield report.calibration.grid()
    else:
        yield Note(
            "Too few orders held two similar items to measure offers' chances. Retrain when there are more.", "quiet"
        )
    if (precision := report.precision) is None:
        yield Note(
            f"To measure the ranking, name a column on which related items agree with {Option('truth')}.", "quiet"
        )
        return
    figures = {"Fuzzy rules": precision.ranking, "Plain cosine": precision.cosine, "Difference": precision.gain}
    yield Grid(
        f"On {precision.items:,} items with a known relative, with 95% intervals",
        ["", f"Precision at {precision.top}"],
        [[name, estimated(figure)] for name, figure in figures.items()],
    )
