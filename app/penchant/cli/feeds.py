"""`penchant feed`"""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.operations import feeds
from penchant.tables.feeds.options import FeedOptions, FeedReport
from penchant_models.config import Progress
from penchant_models.summary import Block, Facts, Note

app = typer.Typer()


@command(app)
def feed(
    progress: Progress,
    delivery: Annotated[
        str, typer.Argument(metavar="DELIVERY", help="A manifest or archive, or a folder or glob of them.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the three tables.")],
    options: FeedOptions,
) -> Answer:
    """Turn an Adobe Analytics Data Feed into visits, order lines and purchases to train on."""
    report = feeds.convert(delivery, out, options, progress)
    return Answer(report, _summary(report, options))


def _summary(report: FeedReport, options: FeedOptions) -> Iterator[Block]:
    yield from (Note(note, "quiet") for note in report.notes)
    step = f"the page {options.page}" if options.page else f"hit {options.step or 1}"
    facts = {
        "Hits": f"{report.hits:,}",
        "Hits left out": _by_reason(report.hits_left_out),
        "Visits": f"{report.visits:,} as they stood at {step}, of which {report.outcomes:,} went on to the outcome",
        "Visits left out": _by_reason(report.visits_left_out),
        "Features": ", ".join(report.features),
        "Purchases": f"{report.purchases:,} with {report.order_lines:,} order lines, worth {report.revenue:,.2f}",
    }
    yield Facts("", facts)
    if not options.page and not options.step:
        yield Note(
            "Little is known at a visit's first hit. --page NAME describes it where the offer is shown.", "quiet"
        )
    visits, lines, purchases = (shlex.quote(str(path)) for path in report.files.values())
    yield Note("Train on them with:")
    yield Note(f"  penchant train propensity {visits} --target outcome --id visitor_id")
    yield Note(f"  penchant train baskets {lines}")
    yield Note(f"  penchant train clv {purchases}")


def _by_reason(counts: dict[str, int]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in counts.items()) or "none"
