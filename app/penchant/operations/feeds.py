"""Turning an Adobe Analytics Data Feed into tables to train on."""

from pathlib import Path

from penchant.tables.feeds.options import FeedOptions, FeedReport
from penchant_models.config import Progress, silent


def convert(delivery: str, out: Path, options: FeedOptions, progress: Progress = silent) -> FeedReport:
    from penchant.tables.feeds.convert import convert_feed

    return convert_feed(delivery, out.expanduser(), options, progress)
