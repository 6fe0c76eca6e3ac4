"""Turning an Adobe Analytics Data Feed into tables to train on."""

from pathlib import Path

from penchant.operations.installation import Installation
from penchant.tables.feeds.options import FeedOptions, FeedReport


def convert(installation: Installation, delivery: str, out: Path, options: FeedOptions) -> FeedReport:
    from penchant.tables.feeds.convert import convert_feed

    return convert_feed(delivery, out.expanduser(), options, installation.progress)
