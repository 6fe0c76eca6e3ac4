"""What each placement earned over leaving visitors alone, as its holdback shows it.

A visitor is held back by chance, so the two groups differ only in what the placement did. All that a visitor spent
after first meeting the placement counts, whichever decision the order is credited to.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row

from penchant.domain.placements import Placement
from penchant.operations.installation import Installation
from penchant.serving.choice import in_holdback
from penchant.storage import experiments, recent, site
from penchant.storage.results.credits import CLOCKS_APART
from penchant_models.config import Strict
from penchant_models.estimates import Estimate
from penchant_models.experiments.moments import Moments, total

DAYS = 30
MAX_DECISIONS = 300_000


class Group(Strict):
    visitors: int
    revenue: float

    @property
    def per_visitor(self) -> float | None:
        return self.revenue / self.visitors if self.visitors else None


class Earned(Strict):
    placement: Placement
    served: Group
    held_back: Group
    extra: Estimate | None
    """What those served spent beyond what as many held back would have. None if either group is too small."""

    @property
    def targets(self) -> bool:
        """Whether anybody gets other than what those held back get."""
        return len(self.placement.experiences) > 1


class Earnings(Strict):
    since: datetime
    placements: list[Earned]
    running: dict[str, str]
    """The experiment that is running on each placement that has one."""


def earnings(installation: Installation) -> Earnings:
    """Over `DAYS`, or the latest `MAX_DECISIONS` if those are fewer. Heavy: a server calls it apart."""
    with installation.database.read() as connection:
        since = recent.start_of_latest(connection, installation.now() - timedelta(days=DAYS), MAX_DECISIONS)
        arrivals = defaultdict[str, list[Row[Any]]](list)
        for row in recent.arrivals_since(connection, since):
            arrivals[row.placement].append(row)
        sold, placements = recent.orders_since(connection, since), site.placements.all(connection).values()
        tests = experiments.every(connection)
    tested = {each.placement for each in tests if each.state != "draft"}
    running = {each.placement: each.name for each in tests if each.state == "running"}
    code = installation.settings.client_code
    found = [_earned(each, arrivals[each.name], sold, code if each.name in tested else None) for each in placements]
    return Earnings(since=since, placements=sorted(found, key=lambda each: -each.served.visitors), running=running)


def _earned(
    placement: Placement, arrivals: Sequence[Row[Any]], sold: Sequence[Row[Any]], client_code: str | None
) -> Earned:
    """An experiment's arm clears a decision's mark of the holdback. With `client_code`, the hash restores it."""
    from penchant_models.experiments.difference import difference

    orders = recent.orders_by_owner(sold, arrivals, _visitor)
    firsts = {_visitor(row): row for row in reversed(arrivals)}
    groups = {False: [Moments()], True: [Moments()]}
    for visitor, first in firsts.items():
        is_held = bool(first.holdback) or (client_code is not None and in_holdback(placement, client_code, visitor))
        spent = sum(order.revenue or 0 for order in orders.get(visitor, ()) if order.at >= first.at - CLOCKS_APART)
        groups[is_held].append(Moments(1, spent != 0, spent, spent**2))
    served, held, extra = total(groups[False]), total(groups[True]), None
    if gap := difference(held, served):
        effect = gap.effect(0.025)
        low, value, high = (served.n * (each or 0) for each in (effect.low, effect.difference, effect.high))
        extra = Estimate(value=value, low=low, high=high)
    return Earned(placement=placement, served=_group(served), held_back=_group(held), extra=extra)


def _visitor(row: Row[Any]) -> str:
    """The id by which the holdback is drawn."""
    return str(row.visitor_id or row.session_id)


def _group(sums: Moments) -> Group:
    return Group(visitors=int(sums.n), revenue=sums.y)
