"""`/v1/admin/models/{name}/offers`"""

from fastapi import APIRouter
from pydantic import Field

from penchant.api.admin.access import Admin, PathName
from penchant.operations import recommend
from penchant.operations.pool import apart

router = APIRouter(prefix="/models", tags=["Offers"])


class OffersPage(recommend.BatchOptions):
    after: str = Field("", max_length=1_000, pattern=r"^[^\x00]*$")
    """The last `customer_id` of the page before."""
    customers: int = Field(500, ge=1, le=recommend.MAX_PAGE)
    """How many customers a page holds."""


@router.post("/{name}/offers")
def offers_for_customers(
    admin: Admin, name: PathName, page: OffersPage, version: int | None = None
) -> list[recommend.CustomerOffers]:
    """A recommender's offers for its customers, a page at a time. An empty page is the end."""
    return apart(recommend.offers_page, admin, name, page, page.after, page.customers, version)
