"""What a console route answers with."""

from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from penchant.console.rendering import render
from penchant.serving.duties import stuck


def from_script(request: Request) -> bool:
    return request.headers.get("x-requested-with") == "console"


def page(request: Request, template: str, status: int = 200, /, **context: object) -> Response:
    """A whole page, or a part of one for the script to put in place."""
    csrf = getattr(request.state, "csrf", None)
    return HTMLResponse(render(template, csrf=csrf, stuck_duties=stuck(request.app.state.engine), **context), status)


def done(location: str, *messages: str) -> Response:
    """After a change: the page to go to, and what it says on arrival."""
    return JSONResponse({"location": location, "messages": messages})


def download(content: str | bytes, name: str, media_type: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(content, media_type=media_type, headers={"Content-Disposition": disposition})
