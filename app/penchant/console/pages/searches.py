"""The parts of a model's page that answer a search: rules, an item's neighbours, and a customer's value."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from penchant.console.access import Admin, PathName
from penchant.console.replies import page
from penchant.operations import baskets, lifetime, neighbours
from penchant.operations.pool import apart
from penchant_models.baskets.queries import RuleQuery

router = APIRouter(prefix="/models/{name}/versions/{number}")

Search = Annotated[str, Query(max_length=256, pattern=r"^[^\x00]*$")]


@router.get("/rules")
def search_rules(
    request: Request, admin: Admin, name: PathName, number: int, query: Annotated[RuleQuery, Query()]
) -> Response:
    found = apart(baskets.rules, admin, name, query, number)
    return page(request, "models/rules.html", **dict(found), offset=query.offset, limit=query.limit, by=query.by)


@router.get("/neighbours")
def search_items(request: Request, admin: Admin, name: PathName, number: int, search: Search = "") -> Response:
    return page(request, "models/neighbours.html", found=apart(neighbours.look_up, admin, name, search, number))


@router.get("/customer")
def find_customer(request: Request, admin: Admin, name: PathName, number: int, customer_id: Search) -> Response:
    return page(request, "models/customer.html", customer=lifetime.customer_value(admin, name, customer_id, number))
