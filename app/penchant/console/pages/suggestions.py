"""`/console/known`: the options that a field offers while an item or a category is typed in it."""

from fastapi import APIRouter

from penchant.console.forms.known import Known
from penchant.console.pages.searches import Search
from penchant.operations.known_items import SUGGESTED

router = APIRouter(prefix="/known")


@router.get("/items")
def suggest_items(known: Known, search: Search = "") -> list[tuple[str, str]]:
    return list(known.search(search).items())


@router.get("/categories")
def suggest_categories(known: Known, search: Search = "") -> list[tuple[str, str]]:
    return [(category, "") for category in known.categories(search)[:SUGGESTED]]
