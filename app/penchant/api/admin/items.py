"""`/v1/admin/items`"""

from typing import Annotated

from fastapi import APIRouter, Body, Query

from penchant.api.admin.access import Admin
from penchant.domain.catalogue import Item, ItemId, Label
from penchant.operations import items
from penchant_models.errors import BadInput
from penchant_models.values import item_key

router = APIRouter(prefix="/items", tags=["Catalogue"])


@router.get("")
def list_items(
    admin: Admin,
    search: Label = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> items.ItemPage:
    return items.page(admin, search, limit, offset)


@router.post("", status_code=204)
def merge_items(admin: Admin, changes: Annotated[list[Item], Body(max_length=items.BATCH_ITEMS)]) -> None:
    """Adds the items, or sets the fields that each names. `[{"item": "22697", "stock": 0}]` changes only the stock."""
    items.merge(admin, changes)


@router.get("/{item:path}")
def show_item(admin: Admin, item: ItemId) -> Item:
    return items.get(admin, item)


class ItemChange(Item):
    item: ItemId = ""


@router.patch("/{item:path}")
def change_item(admin: Admin, item: ItemId, change: ItemChange) -> Item:
    """Sets the fields that the body names, such as `{"stock": 0}`. An item that is not listed yet is added."""
    if change.item and item_key(change.item) != item_key(item):
        raise BadInput(f"The path names {item!r}, but the body names {change.item!r}.", "item")
    items.merge(admin, [change.model_copy(update={"item": item})])
    return items.get(admin, item)


@router.delete("/{item:path}", status_code=204)
def delete_item(admin: Admin, item: ItemId) -> None:
    items.delete(admin, item)
