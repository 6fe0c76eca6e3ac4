"""`/console/known`: the options that a field offers while an item or a category is typed in it."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request

from penchant.console.access import Admin
from penchant.console.pages.searches import Search
from penchant.operations.known_items import SUGGESTED, KnownItems

router = APIRouter(prefix="/known")


async def _known(request: Request, admin: Admin) -> KnownItems:
    engine = request.app.state.engine
    await engine.watcher.catch_up()
    return KnownItems(admin, engine.snapshot)


Known = Annotated[KnownItems, Depends(_known)]


@router.get("/items")
def suggest_items(known: Known, search: Search = "") -> list[tuple[str, str]]:
    return list(known.search(search).items())


@router.get("/categories")
def suggest_categories(known: Known, search: Search = "") -> list[tuple[str, str]]:
    return [(category, "") for category in known.categories(search)[:SUGGESTED]]
