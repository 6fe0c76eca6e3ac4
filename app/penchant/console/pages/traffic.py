"""`/console/live`: what came of the decisions."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from penchant.console.access import Admin
from penchant.console.figures.live import by_day
from penchant.console.figures.theme import SERIES
from penchant.console.replies import page
from penchant.operations import site
from penchant.operations.models import live_names
from penchant.operations.results import Question, Result, note_on_unconverted, results

router = APIRouter(prefix="/live")
Asked = Annotated[Question, Query()]
NO_PLACEMENT = "No placement"


@router.get("")
def show_traffic(request: Request, admin: Admin, placement: str = "", days: int = 30) -> Response:
    names = [each.name for each in site.current(admin).placements]
    return page(request, "live/traffic.html", placements=names, placement=placement, days=days)


@router.get("/days")
def show_days(request: Request, admin: Admin, question: Asked) -> Response:
    rows = results(admin, question.model_copy(update={"by": "day"}))
    if not rows:
        return page(request, "live/days.html", totals=None)
    fields = ("decisions", "displays", "clicks", "conversions", "revenue")
    totals = {field: sum(getattr(row, field) for row in rows) for field in fields}
    traffic = _traffic(rows)
    busiest = [name for name, _ in traffic.most_common(len(SERIES))]

    def series(figure: Callable[[Result], float]) -> dict[str, dict[str, float]]:
        days = defaultdict[str | None, dict[str, float]](dict)
        for row in rows:
            days[row.placement][row.name or ""] = figure(row)
        return {name or NO_PLACEMENT: days[name] for name in busiest}

    plots = {
        "Decisions a day": by_day(series(lambda row: row.decisions), ","),
        "Conversion": by_day(series(lambda row: row.per_session(row.conversions)), ".1%", stacked=False),
        "Revenue a day": by_day(series(lambda row: row.revenue), ",.0f"),
    }
    left_out = len(traffic) - len(busiest)
    notes = note_on_unconverted(row.unconverted for row in rows)
    return page(
        request, "live/days.html", totals=totals, plots=plots, left_out=left_out, notes=notes, question=question
    )


@router.get("/results")
def show_results(request: Request, admin: Admin, question: Asked) -> Response:
    rows = results(admin, question)
    traffic = _traffic(rows)
    rows.sort(key=lambda row: (-traffic[row.placement], row.placement or "", -row.revenue, -row.decisions))
    return page(request, "live/results.html", rows=rows, question=question, models=live_names(admin, "propensity"))


def _traffic(rows: list[Result]) -> Counter[str | None]:
    decisions = Counter[str | None]()
    for row in rows:
        decisions[row.placement] += row.decisions
    return decisions
