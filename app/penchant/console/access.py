"""What every console request passes before its body is read: the cookie, the checks against forgery, the role."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from anyio import to_thread
from fastapi import Depends, Path, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from penchant.console.assets import plotly_styles, policy_hash
from penchant.console.forms.fields import sent_fields
from penchant.console.rendering import ROOT, url
from penchant.console.replies import from_script
from penchant.console.rights import RIGHTS, signed_in_as
from penchant.domain.errors import Forbidden, Unauthorized
from penchant.domain.names import Name
from penchant.operations import sign_in
from penchant.operations.installation import Installation
from penchant_models.errors import PenchantError

COOKIE = "penchant_console"
CSRF_HEADER = "X-CSRF-Token"
_OPEN = (f"{ROOT}/static/", f"{ROOT}/sign-in")
_PLOTLY_STYLES = " ".join(map(policy_hash, plotly_styles()))
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {_PLOTLY_STYLES}; img-src 'self' data: blob:; "
        f"style-src-attr 'unsafe-hashes' {policy_hash('')}; "  # a colour bar sets its style to nothing
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class SecurityHeaders:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def reply(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self.app(scope, receive, reply)


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    refuse: Callable[[Request, Exception], Response]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, answer = Request(scope), self.app
        try:
            await _admit(request)
        except PenchantError as error:
            if isinstance(error, Unauthorized) and request.method == "GET" and not from_script(request):
                asked = request.scope["raw_path"].decode() + (f"?{request.url.query}" if request.url.query else "")
                answer = RedirectResponse(url("sign-in", then=asked), 303)
            else:
                answer = self.refuse(request, error)
        await answer(scope, receive, send)


async def _admit(request: Request) -> None:
    changes = request.method not in ("GET", "HEAD")
    if changes and _is_foreign(request):
        raise Forbidden("The console takes changes only from its own pages.")
    if request.scope["path"].startswith(_OPEN):
        return
    token = request.cookies.get(COOKIE, "")
    admin = await to_thread.run_sync(sign_in.holder, request.app.state.installation, token) if token else None
    if not admin:
        raise Unauthorized("You are no longer signed in. Sign in again in another tab, and then try this again.")
    csrf = hmac.new(token.encode(), b"csrf", "sha256").hexdigest()
    if changes and not hmac.compare_digest(request.headers.get(CSRF_HEADER, "").encode(), csrf.encode()):
        raise Forbidden("This page is from an earlier sign-in. Reload it, and try again: what you typed is kept.")
    request.state.admin, request.state.csrf = admin, csrf
    signed_in_as.set(admin.role)
    if admin.role not in (roles := RIGHTS.roles_for(request.method, request.scope["path"])):
        raise Forbidden.for_role(admin.role, roles)


def _is_foreign(request: Request) -> bool:
    """Browsers say so themselves on HTTPS and localhost, which still holds behind a proxy that rewrites `Host`."""
    if site := request.headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


async def _admin(request: Request) -> Installation:
    """A form's `stamp` says what its page showed."""
    admin: Installation = request.state.admin
    is_form = request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
    seen = (await sent_fields(request)).one("stamp") if is_form else None
    return admin.asked(seen, request.headers.get("idempotency-key"))


Admin = Annotated[Installation, Depends(_admin)]
PathName = Annotated[Name, Path()]
