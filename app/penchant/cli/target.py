"""`penchant target`"""

from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.domain.reading import ReadOptions
from penchant.operations.installation import Installation
from penchant.operations.target import audiences, snippets
from penchant.operations.target import on_device as device
from penchant.operations.target.feeds import FeedOptions, write_feed
from penchant.operations.target.profiles import CustomerFile, ProfileOptions, write_profiles
from penchant.operations.target.written import Written
from penchant_models.summary import Block, Grid, Note, counted

app = typer.Typer()


@command(app)
def on_device(
    installation: Installation,
    browser: Annotated[bool, typer.Option("--browser", help="Under a browser key, whose rules are public.")] = False,
) -> Answer:
    """List what Adobe's SDKs can decide from rules.json, and why the rest needs the server."""
    found = device.reach(installation, browser=browser)
    rows = [[one.kind, one.name, f"remote: {one.why_remote}" if one.why_remote else "on device"] for one in found]
    return Answer(
        found, [Grid("", ["", "Name", "Decided"], rows) if rows else Note("There is no audience or placement.")]
    )


@command(app)
def data_provider(installation: Installation) -> Answer:
    """Print the at.js data provider, which passes segments and audiences to Target on the same page view."""
    script = snippets.data_provider()
    return Answer({"script": script}, [Note(script)])


@command(app)
def profiles(
    installation: Installation,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the files go, in place of those of earlier runs.")],
    options: ProfileOptions,
    reading: ReadOptions,
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="A row of features for each customer. By default, all known.")
    ] = None,
    customer: Annotated[str | None, typer.Option(metavar="COL", help="The column of DATA with the ids.")] = None,
) -> Answer:
    """Write customers' value bins, segments and audiences as files for Target's profiles."""
    source = CustomerFile(data, reading, customer) if data else None
    written = write_profiles(installation, out, options, source)
    return Answer(written, [*_told(written), Note(f"Attributes: {', '.join(written.attributes)}.", "quiet")])


@command(app)
def push(installation: Installation, options: audiences.PushOptions) -> Answer:
    """Create an audience in Target for each value bin, segment and audience. It is safe to repeat."""
    pushed = audiences.push(installation, options)
    rows = [[one.name, f"{one.attribute} = {one.value}", one.action] for one in pushed]
    blocks: list[Block] = [Grid("", ["Audience in Target", "Profile attribute", "Action"], rows)]
    if any(one.action == "conflict" for one in pushed):
        blocks.append(Note("A conflict is someone else's audience of that name. Rename it in Target.", "warning"))
    return Answer(pushed, [*blocks, *([Note("A dry run: nothing was changed.")] if options.dry_run else [])])


@command(app)
def feed(
    installation: Installation,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    options: FeedOptions,
    header: Annotated[Path | None, typer.Option(metavar="FILE", help="Lines of Adobe's template, to go first.")] = None,
) -> Answer:
    """Write the catalogue, or a model's offers for each item, as a feed for Target Recommendations."""
    written = write_feed(installation, out, options, header)
    return Answer(written, _told(written))


def _told(written: Written) -> list[Block]:
    rows = counted(written.rows, "row")
    return [*map(Note, written.notes), Note(f"Wrote {rows} to {', '.join(map(str, written.files))}.")]
