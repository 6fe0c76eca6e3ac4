"""Which of a feed's columns are read, and under what names. A post_ column is preferred to its raw twin."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from penchant.tables.feeds.options import FeedOptions
from penchant.tables.source import listed
from penchant_models.errors import BadInput
from penchant_models.values import fold

FEATURE = "feature:"
"""Sets a feature's column apart from those that the conversion needs."""

_NEEDED = ["visid_high", "visid_low", "visit_num", "event_list"]
_TIMES = ["date_time", "cust_hit_time_gmt", "hit_time_gmt"]
_USEFUL = [
    *["visit_start_time_gmt", "visit_page_num", "hitid_high", "hitid_low", "pagename"],
    *["exclude_hit", "customer_perspective", "hit_source", "duplicate_purchase", "product_list", "purchaseid"],
]
STRUCTURE = [*_NEEDED, *_TIMES, *_USEFUL, "customer"]

_USUAL_FEATURE = re.compile(r"evar\d+|prop\d+|pagename|geo_country|browser|os|language|ref_type|connection_type")


@dataclass(frozen=True)
class Columns:
    width: int
    positions: dict[str, int]
    """Where each column that is read stands in a row."""


def choose_columns(headers: Sequence[str], options: FeedOptions, delivery: str) -> Columns:
    exact = {fold(header): at for at, header in enumerate(headers)}
    found = exact | {name.removeprefix("post_"): at for name, at in exact.items() if name.startswith("post_")}

    def position(name: str, option: str | None = None) -> int:
        if fold(name) not in found:
            choices = f" Its columns are: {listed(headers)}." if option else " Add it to the feed in Adobe Analytics."
            raise BadInput(f"{delivery} has no column post_{fold(name).removeprefix('post_')}.{choices}", option)
        return found[fold(name)]

    needed = _NEEDED + ["pagename"] * bool(options.page) + ["product_list"] * bool(options.product)
    if not found.keys() & _TIMES:
        raise BadInput(f"{delivery} has neither date_time nor hit_time_gmt. Add them to the feed in Adobe Analytics.")
    positions = {name: position(name) for name in needed} | {
        name: found[name] for name in _TIMES + _USEFUL if name in found
    }
    if options.customer:
        positions["customer"] = position(options.customer, "customer")
    if options.feature:
        features = {column: position(column, "feature") for column in feature_names(options)}
    else:
        usual = sorted(filter(_USUAL_FEATURE.fullmatch, found), key=found.__getitem__)
        features = {name: found[name] for name in usual if found[name] != positions.get("customer")}
    return Columns(len(headers), positions | {FEATURE + name: at for name, at in features.items()})


def feature_names(options: FeedOptions) -> dict[str, str]:
    """The name in the visits table of each column given as a feature."""
    pairs = (feature.partition("=") for feature in options.feature)
    names = {fold(column).removeprefix("post_"): name.strip() for column, _, name in pairs}
    return {column: name or column for column, name in names.items()}
