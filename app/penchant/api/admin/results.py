"""`/v1/admin/results`, and what they rest on: `/v1/admin/events/void` and `/v1/admin/currency`"""

from typing import Annotated

from fastapi import APIRouter, Query

from penchant.api.admin.access import Admin
from penchant.domain.events import Voiding
from penchant.operations import currency, events
from penchant.operations.results import Question, Result, results

router = APIRouter(tags=["Results"])


@router.get("/results")
def show_results(admin: Admin, question: Annotated[Question, Query()]) -> list[Result]:
    """Displays, clicks, conversions and revenue, by placement and then by experience, segment, offer source or day."""
    return results(admin, question)


@router.post("/events/void")
def void_events(admin: Admin, chosen: Voiding, dry_run: bool = False) -> events.Voided:
    """Takes wrong events out of results, experiments and later trainings. Safe to repeat."""
    return events.void(admin, chosen.model_copy(update={"dry_run": dry_run or chosen.dry_run}))


@router.get("/currency")
def show_currency(admin: Admin) -> currency.Standing:
    """The currency in which sales are added up, the rates of others, and the revenue that has no rate."""
    return currency.show(admin)


@router.patch("/currency")
def change_currency(admin: Admin, setting: currency.Setting) -> currency.Standing:
    """Names the currency, or gives rates. Orders that had no rate are converted at once."""
    return currency.change(admin, setting)
