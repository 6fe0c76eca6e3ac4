"""Works out an order from all the events that report on it, whatever the order in which they came.

The back end's latest word stands, then Segment's. A browser's report only fills in what they leave out.
Until one comes, each session's latest word stands, and sessions that name one person or the same value are one order.
Other sessions that use the id keep orders of their own, so that nobody can hide or change an order by guessing its id.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from math import isclose
from typing import Literal, TypeAlias

from penchant.domain.events import MAX_BROWSER_AMOUNT
from penchant.domain.money import Currencies, rounded
from penchant.storage.events import EventRow, Lines
from penchant.storage.orders import BY_BROWSER, Order
from penchant_models.values import item_key

Why: TypeAlias = Literal["voided", "repeat", "corrected", "outranked", "implausible", "no_order", "no_rate"]

TAX_AND_SHIPPING = 0.3
"""The share by which a page's total may differ from the back end's, if nothing else tells whose the order is."""


@dataclass
class Reconciled:
    orders: list[Order] = field(default_factory=list)
    passed_over: dict[tuple[str, ...], Why] = field(default_factory=dict)
    """Why each report that adds no money does not, by the event's key."""
    unmatched_refunds: list[EventRow] = field(default_factory=list)
    """Refunds, each once, of an order that the journal does not hold."""


def reconcile(reports: Iterable[EventRow], currencies: Currencies, now: datetime) -> Reconciled:
    """`reports` are all those of one order id."""
    found, reports = Reconciled(), list(reports)
    # The page of a voided order may be loaded again.
    voided = {_worth(report) for report in reports if report.voided_at}
    sales, refunds = list[EventRow](), list[EventRow]()
    for report in reports:
        from_browser = report.reporter == "browser"
        if report.voided_at or (from_browser and _worth(report) in voided and not _predates_void(report, reports)):
            found.passed_over[report.key] = "voided"
        elif from_browser and not 0 <= (report.value or 0) <= MAX_BROWSER_AMOUNT:
            found.passed_over[report.key] = "implausible"
        else:
            (refunds if gives_back(report) else sales).append(report)
    confirmed = _ranked([sale for sale in sales if sale.reporter != "browser"])
    claims = _by_buyer(_ranked([sale for sale in sales if sale.reporter == "browser"]))
    if confirmed:
        found.passed_over |= {report.key: "outranked" for claim in claims for report in claim}
        claims = [confirmed + _of_the_same_visit(confirmed, claims)]
    for claim in claims:
        # A report without any amount says only whose the order is.
        standing, *others = sorted(claim, key=lambda report: report.value is None)
        found.passed_over.pop(standing.key, None)
        found.orders.append(_order([standing, *others], currencies, now))
        found.passed_over |= {other.key: _why_not(other, standing) for other in others}
    refunds = _each_once(_ranked(refunds), found)
    if found.orders:
        _refund(found.orders, refunds, currencies, found)
    else:
        _without_order(refunds, currencies, now, found)
    return found


def gives_back(report: EventRow) -> bool:
    return report.type == "refund" or (report.value or 0) < 0


def content(report: EventRow) -> Hashable:
    """What a report says of money and goods."""
    lines = Counter((item_key(line["item"]), line["quantity"], line["price"]) for line in report.items)
    return report.type, report.value and rounded(report.value), report.currency, frozenset(lines.items())


def _worth(report: EventRow) -> float:
    """Protocols list an order's goods in different ways, and some name no currency, but they agree on this."""
    return rounded(report.value or 0)


def _ranked(reports: Sequence[EventRow]) -> list[EventRow]:
    """The back end's reports before Segment's, and the latest first: by their own times if all have one."""
    undated = {report.reporter for report in reports if report.at == report.received_at}

    def rank(report: EventRow) -> tuple[object, ...]:
        said_at = report.received_at if report.reporter in undated else report.at
        return report.reporter == "server", said_at, report.received_at, report.key

    return sorted(reports, key=rank, reverse=True)


def _predates_void(report: EventRow, reports: Sequence[EventRow]) -> bool:
    return all(report.received_at < other.voided_at for other in reports if other.voided_at)


def _by_buyer(reports: Sequence[EventRow]) -> list[list[EventRow]]:
    """Browsers' reports, grouped into orders, the earliest first. Each group begins with the report that stands."""
    sessions = defaultdict[str, list[EventRow]](list)
    for report in reports:
        sessions[report.caller].append(report)
    groups, group_of = list[list[EventRow]](), dict[Hashable, int]()
    for own in sorted(sessions.values(), key=lambda own: (own[-1].at, own[-1].caller)):
        latest = own[0]
        signs = [_worth(latest), *_people(latest)]
        place = min((group_of[sign] for sign in signs if sign in group_of), default=len(groups))
        if place == len(groups):
            groups.append([])
        groups[place] += own
        group_of |= {sign: place for sign in signs if sign not in group_of}
    return groups


def _people(report: EventRow) -> list[tuple[str, str]]:
    named = {"session": report.session_id, "visitor": report.visitor_id, "customer": report.customer_id}
    return [(kind, one) for kind, one in named.items() if one]


def _of_the_same_visit(confirmed: Sequence[EventRow], claims: Sequence[list[EventRow]]) -> list[EventRow]:
    """The browsers' reports of the back end's order: they name the same person, or its value and nobody else."""
    ours, people = confirmed[0], {one for report in confirmed for one in _people(report)}
    for claim in claims:
        if any(people.intersection(_people(report)) for report in claim):
            return claim
    if ours.visitor_basis in ("named", "decision"):
        return []
    values = [report.value for report in confirmed if report.value is not None]
    leeway = 1e-9 if ours.visitor_id else TAX_AND_SHIPPING
    likely = [
        claim
        for claim in claims
        if not (ours.customer_id and claim[0].customer_id)
        and (not values or any(isclose(value, _worth(claim[0]), rel_tol=leeway) for value in values))
    ]
    return min(likely, key=lambda claim: abs(values[0] - _worth(claim[0])) if values else -_worth(claim[0]), default=[])


def _why_not(report: EventRow, standing: EventRow) -> Why:
    if content(report) == content(standing):
        return "repeat"
    return "corrected" if (report.reporter, report.caller) == (standing.reporter, standing.caller) else "outranked"


def _order(reports: Sequence[EventRow], currencies: Currencies, now: datetime) -> Order:
    """The first report gives the money. What it leaves out is taken from the others."""
    standing, value = reports[0], _worth(reports[0])
    peers = [report for report in reports if report.caller == standing.caller]
    # The device on which a customer was last seen is only a guess.
    by_proof = sorted(reports, key=lambda report: report.visitor_basis == "customer")
    currency = _first(report.currency for report in peers if report.value == standing.value)
    rate = currencies.rate_of(currency)
    return Order(
        id=standing.order_id or standing.id,
        caller=standing.caller,
        state="sold",
        at=min(report.at for report in reports),
        received_at=min(report.received_at for report in reports),
        changed_at=now,
        reporter=standing.reporter,
        address_hash=standing.address_hash,
        session_id=_first(report.session_id for report in reports),
        visitor_id=_first(report.known_visitor for report in by_proof),
        customer_id=_first(report.customer_id for report in reports),
        decision_id=_first(report.decision_id for report in reports),
        currency=currency,
        value=value,
        refunded=0.0,
        rate=rate,
        revenue=rate and rounded(value * rate),
        items=_lines(reports),
        features={name: held for report in reversed(peers) for name, held in report.features.items()},
    )


def _lines(reports: Sequence[EventRow]) -> Lines:
    """The lines of the first report that has any."""
    listing = next((report for report in reports if report.items), reports[0])
    if listing.reporter == "browser" != reports[0].reporter:
        return [line | {BY_BROWSER: True} for line in listing.items]
    return listing.items


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)


def _each_once(refunds: Sequence[EventRow], found: Reconciled) -> list[EventRow]:
    """A refund with an id of its own can be corrected. Those that bear the order's id differ by their content."""
    standing = dict[Hashable, EventRow]()
    for refund in refunds:
        if refund.reporter != refunds[0].reporter:  # Segment only passes on what the back end has said
            found.passed_over[refund.key] = "outranked"
            continue
        first = standing.setdefault(content(refund) if refund.id == refund.order_id else refund.id, refund)
        if first is not refund:
            found.passed_over[refund.key] = _why_not(refund, first)
    return list(standing.values())


def _refund(orders: Sequence[Order], refunds: Sequence[EventRow], currencies: Currencies, found: Reconciled) -> None:
    """No more is given back than was paid. Of browsers' rival orders, a refund takes its person's, or the earliest."""
    prices = {order.caller: {item_key(line["item"]): line["price"] for line in order.items} for order in orders}
    for refund in refunds:
        named = {one for _, one in _people(refund)}
        order = next((one for one in orders if named & {one.session_id, one.visitor_id, one.customer_id}), orders[0])
        exchange = _exchange(currencies, refund.currency or order.currency, order.currency)
        if exchange is None:
            found.passed_over[refund.key] = "no_rate"
            continue
        is_whole = refund.value is None and not refund.items
        amount = order.value if is_whole else _amount(refund, prices[order.caller], exchange)
        order.refunded = rounded(min(order.value, order.refunded + amount))
        order.revenue = order.rate and rounded((order.value - order.refunded) * order.rate)
        order.items = _less(order.items, _returned(refund))
        if is_whole or order.refunded == order.value > 0:
            order.state, order.items = "refunded", []


def _exchange(currencies: Currencies, given: str | None, wanted: str | None) -> float | None:
    if given == wanted:
        return 1.0
    ours, theirs = currencies.rate_of(wanted), currencies.rate_of(given)
    return theirs / ours if ours and theirs else None


def _amount(refund: EventRow, prices: dict[str, float | None], exchange: float) -> float:
    """A refund's value, or else its lines at their own prices or at those that were paid."""
    if refund.value is not None:
        return abs(refund.value) * exchange
    total = 0.0
    for line in refund.items:
        price = prices.get(item_key(line["item"])) if line["price"] is None else line["price"] * exchange
        total += abs(line["quantity"] * (price or 0))
    return total


def _returned(refund: EventRow) -> Counter[str]:
    """The quantity of each item that goes back. Where some are negative, the others were taken in exchange."""
    returned = Counter[str]()
    for line in [line for line in refund.items if line["quantity"] < 0] or refund.items:
        returned[item_key(line["item"])] += abs(line["quantity"])
    return returned


def _less(lines: Lines, returned: Counter[str]) -> Lines:
    kept = []
    for line in lines:
        taken = max(0, min(line["quantity"], returned[key := item_key(line["item"])]))
        returned[key] -= taken
        if not taken or taken < line["quantity"]:
            kept.append(line | {"quantity": line["quantity"] - taken})
    return kept


def _without_order(refunds: Sequence[EventRow], currencies: Currencies, now: datetime, found: Reconciled) -> None:
    """A refund waits for its order. A negative purchase lowers revenue by itself, as a return in an order file does."""
    found.unmatched_refunds = [refund for refund in refunds if refund.type == "refund"]
    found.passed_over |= {refund.key: "no_order" for refund in found.unmatched_refunds}
    if returns := [refund for refund in refunds if refund.type == "purchase"]:
        order = _order(returns, currencies, now)
        order.state, order.value = "return", rounded(sum(one.value or 0 for one in returns))
        order.revenue = order.rate and rounded(order.value * order.rate)
        order.items = [line for one in returns for line in one.items]
        found.orders.append(order)
