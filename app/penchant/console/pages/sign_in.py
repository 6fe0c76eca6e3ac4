"""`/console/sign-in` and `/console/sign-out`"""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from penchant.console.access import COOKIE, Admin
from penchant.console.rendering import ROOT, url
from penchant.console.replies import done, page
from penchant.operations import sign_in

router = APIRouter()

Text = Annotated[str, Form(max_length=8_000)]


@router.get("/sign-in")
def show_form(request: Request, then: str = "") -> Response:
    return page(request, "sign_in.html", then=then)


@router.post("/sign-in")
def enter(request: Request, key: Text = "", link: Text = "", then: Text = "") -> Response:
    """A link holds its token after the `#`, where neither a proxy's log nor a link preview sees it."""
    installation = request.app.state.installation
    if link and not key and sign_in.holder(installation, request.cookies.get(COOKIE, "")):
        return done(url())  # a second click on the link
    token = sign_in.with_link(installation, link) if link and not key else sign_in.with_key(installation, key)
    reply = done(then if then.startswith(url()) else url())
    seconds = int(sign_in.LIFETIMES["cookie"].total_seconds())
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    reply.set_cookie(COOKIE, token, seconds, path=ROOT, secure=secure, httponly=True, samesite="lax")
    return reply


@router.post("/sign-out")
def leave(request: Request, admin: Admin) -> Response:
    sign_in.sign_out(admin, request.cookies[COOKIE])
    reply = done(url("sign-in"), "You are signed out.")
    reply.delete_cookie(COOKIE, ROOT)
    return reply
