"""`/console/connections`: what to paste into a page or into Adobe's tools, with a key filled in."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from penchant.console.access import Admin
from penchant.console.forms.fields import Sent, checked
from penchant.console.rendering import render, url
from penchant.console.replies import done, download, from_script, page
from penchant.domain.keys import KeyOptions, StoredKey
from penchant.integrations.ignored import Source, recent_ignored
from penchant.operations import keys, preview, site
from penchant.operations.target.snippets import snippets

router = APIRouter(prefix="/connections")


@dataclass(frozen=True)
class Wiring:
    """The key and the placement that snippets are written for, and those that could be chosen."""

    server: str
    keys: dict[str, StoredKey]
    key: StoredKey | None
    placements: list[str]
    placement: str | None


def own_address(request: Request) -> str:
    return str(request.base_url).removesuffix("/")


def _wiring(request: Request, admin: Admin, key: str = "", placement: str = "") -> Wiring:
    public, names = keys.for_pages(admin), [each.name for each in site.current(admin).placements]
    return Wiring(
        server=own_address(request),
        keys=public,
        key=public.get(key) or next(reversed(public.values()), None),
        placements=names,
        placement=placement if placement in names else next(iter(names), None),
    )


Wired = Annotated[Wiring, Depends(_wiring)]


def _template(request: Request, tab: str) -> str:
    """Choosing another site or placement asks only for the steps that follow from it."""
    return f"connections/{tab}{'_steps' if from_script(request) else ''}.html"


@router.get("")
def show_script(request: Request, admin: Admin, wiring: Wired) -> Response:
    features = [each.name for each in preview.inputs(admin)]
    snippet = render("connections/snippet.html", wiring=wiring, features=features) if wiring.key else None
    return page(request, _template(request, "script"), wiring=wiring, snippet=snippet)


@router.post("/key")
def create_browser_key(admin: Admin, form: Sent) -> Response:
    origins = (form.one("origin") or "").replace(",", " ").split()
    new = keys.create(admin, checked(KeyOptions, {"role": "browser", "origin": origins}))
    tab = ["target"] if form.one("tab") == "target" else []
    address = url("connections", *tab, key=new.id, placement=form.one("placement"))
    return done(address, f"Made a browser key for {', '.join(new.origin)}. It is filled in below.")


@router.get("/test-page")
def download_test_page(admin: Admin, wiring: Wired) -> Response:
    inputs = preview.inputs(admin)
    return download(render("connections/test_page.html", wiring=wiring, inputs=inputs), "penchant.html", "text/html")


@router.get("/target")
def show_target(request: Request, admin: Admin, wiring: Wired) -> Response:
    key = wiring.key and wiring.key.public_key
    written = snippets(wiring.server, key or "A_BROWSER_KEY", admin.settings.client_code)
    return page(request, _template(request, "target"), wiring=wiring, snippets=written)


@router.get("/ignored")
async def show_ignored(request: Request, _: Admin, source: Annotated[list[Source], Query()]) -> Response:
    ignored = [each for each in await recent_ignored(request.app.state.engine.hot) if each.source in source]
    return page(request, "connections/ignored.html", ignored=ignored)
