"""`/console/catalogue`: importing, searching and editing items. An id may hold a slash, so it stands in no path."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from penchant.console.access import Admin
from penchant.console.forms.fields import Sent
from penchant.console.forms.items import attribute_text, shown_item, wanted_item
from penchant.console.pages.searches import Search
from penchant.console.pages.start import file_names
from penchant.console.rendering import url
from penchant.console.replies import done, page
from penchant.domain.catalogue import MAX_ITEMS, Item, ItemId
from penchant.operations import items

router = APIRouter(prefix="/catalogue")
PAGE = 25


@router.get("")
def list_items(
    request: Request, admin: Admin, search: Search = "", offset: Annotated[int, Query(ge=0, le=MAX_ITEMS)] = 0
) -> Response:
    found = items.page(admin, search, PAGE + 1, offset)
    shown = {"items": found.items[:PAGE], "total": found.total, "more": len(found.items) > PAGE, "step": PAGE}
    return page(request, "catalogue/list.html", search=search, offset=offset, files=file_names(admin), **shown)


@router.post("/row")
def save_row(request: Request, admin: Admin, form: Sent, row: int) -> Response:
    was = shown_item(form)
    return page(request, "catalogue/row.html", item=items.edit(admin, was, wanted_item(form, was)), row=row, saved=True)


@router.get("/item")
def edit_item(request: Request, admin: Admin, item: ItemId | None = None) -> Response:
    found = items.get(admin, item) if item else Item.model_construct(item="")
    return page(request, "catalogue/item.html", item=found, attribute_text=attribute_text)


@router.post("/item")
def save_item(admin: Admin, form: Sent) -> Response:
    was = shown_item(form)
    saved = items.edit(admin, was, wanted_item(form, was))
    return done(url("catalogue", search=saved.item), f"Saved {saved.name or saved.item}. Offers follow at once.")


@router.post("/delete")
def delete_item(admin: Admin, item: Annotated[ItemId, Form()]) -> Response:
    items.delete(admin, item)
    return done(url("catalogue"), f"Deleted {item} from the catalogue.")
