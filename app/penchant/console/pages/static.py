"""`/console/static`"""

import mimetypes

from fastapi import APIRouter, Request, Response

from penchant.console.assets import asset

router = APIRouter()


@router.get("/static/{name}")
def static_file(request: Request, name: str) -> Response:
    file, media_type = asset(name), mimetypes.guess_type(name)[0]
    headers = {"Cache-Control": "max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(file.compressed, headers=headers | {"Content-Encoding": "gzip"}, media_type=media_type)
    return Response(file.path.read_bytes(), headers=headers, media_type=media_type)
