"""`/v1/admin/customers`"""

from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import Field

from penchant.api.access import Serving
from penchant.api.admin.access import Admin
from penchant.domain.decisions import MAX_FEATURES, FeatureValue, Id, Name
from penchant.integrations.webhooks.news import MAX_MESSAGES, Report, traits
from penchant.operations.webhooks import intake
from penchant_models.config import Strict

router = APIRouter(tags=["Customers"])


class CustomerTraits(Strict):
    customer_id: Id
    traits: Annotated[dict[Name, FeatureValue], Field(max_length=MAX_FEATURES)]
    """Null takes a trait away. Those that are not named stay."""


class StoredTraits(Strict):
    customers: int
    """The number of customers whose traits are now held. Nothing is stored of one who was erased."""
    left_out: int
    """Traits for which a profile had no room."""


@router.post("/customers")
async def set_traits(
    admin: Admin, engine: Serving, customers: Annotated[list[CustomerTraits], Body(max_length=MAX_MESSAGES)]
) -> StoredTraits:
    """Sets customers' traits, which the next decision uses. For a file, start a job of the kind `customers`."""
    reports = [Report(one.customer_id, list(traits(one.traits, None))) for one in customers]
    stored = await intake.take_reports(engine, admin, reports)
    return StoredTraits(customers=len(set(stored.customer_ids)), left_out=stored.left_out)
