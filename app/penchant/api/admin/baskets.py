"""`/v1/admin/models/{name}/…`: questions about a baskets model."""

from typing import Annotated

from fastapi import APIRouter, Query

from penchant.api.admin.access import Admin, PathName
from penchant.operations import baskets
from penchant.operations.pool import apart
from penchant_models.baskets.queries import (
    CompanionQuery,
    Companions,
    ItemsetPage,
    ItemsetQuery,
    ProspectPage,
    ProspectQuery,
    RulePage,
    RuleQuery,
)
from penchant_models.config import Strict

router = APIRouter(prefix="/models/{name}", tags=["Cross-sell"])


class _OfVersion(Strict):
    version: int | None = None
    """The version to ask. By default, the live one."""


class RuleParameters(_OfVersion, RuleQuery): ...


class ItemsetParameters(_OfVersion, ItemsetQuery): ...


class ProspectParameters(_OfVersion, ProspectQuery): ...


class CompanionParameters(_OfVersion, CompanionQuery): ...


@router.get("/rules")
def list_rules(admin: Admin, name: PathName, query: Annotated[RuleParameters, Query()]) -> RulePage:
    """The top rules by any measure, or those for an item."""
    return apart(baskets.rules, admin, name, query, query.version)


@router.get("/itemsets")
def list_itemsets(admin: Admin, name: PathName, query: Annotated[ItemsetParameters, Query()]) -> ItemsetPage:
    """The frequent itemsets, commonest first."""
    return apart(baskets.itemsets, admin, name, query, query.version)


@router.get("/prospects")
def list_prospects(admin: Admin, name: PathName, query: Annotated[ProspectParameters, Query()]) -> ProspectPage:
    """The customers who bought a rule's left side but not its right."""
    return apart(baskets.prospects, admin, name, query, query.version)


@router.get("/companions")
def list_companions(admin: Admin, name: PathName, query: Annotated[CompanionParameters, Query()]) -> Companions:
    """What else is in the baskets that hold some items."""
    return apart(baskets.companions, admin, name, query, query.version)
