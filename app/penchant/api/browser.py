"""`/penchant.js`, and the booking page that only the demo serves."""

import gzip
import re
from functools import cache
from hashlib import sha256
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

STATIC = Path(__file__).with_name("static")
BOOKING_PATH = "/demo"

router = APIRouter(include_in_schema=False)


@router.api_route("/penchant.js", methods=["GET", "HEAD"])
async def script(request: Request) -> Response:
    plain, compressed, tag = _script()
    headers = {
        "etag": tag,
        "cache-control": "public, max-age=3600, stale-while-revalidate=86400, stale-if-error=86400",
        "vary": "Accept-Encoding",
        "access-control-allow-origin": "*",
    }
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(compressed, headers={**headers, "content-encoding": "gzip"}, media_type="text/javascript")
    return Response(plain, headers=headers, media_type="text/javascript")


@cache
def _script() -> tuple[bytes, bytes, str]:
    """The script is served without its lines of comment and its indentation."""
    plain = re.sub(rb"(?m)^ *(//.*\n)?", b"", (STATIC / "penchant.js").read_bytes())
    return plain, gzip.compress(plain), f'W/"{sha256(plain).hexdigest()[:16]}"'


def booking_page(browser_key: str) -> APIRouter:
    page = (STATIC / "booking.html").read_text("utf-8").replace("BROWSER_KEY", browser_key)
    demo = APIRouter(include_in_schema=False)
    demo.get(BOOKING_PATH)(lambda: HTMLResponse(page, headers={"cache-control": "no-store"}))
    return demo
