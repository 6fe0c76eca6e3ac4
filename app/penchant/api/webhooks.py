"""`/v1/webhooks`: what audience tools send."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request

from penchant.api.access import BEARER, Serving, secret_key
from penchant.api.problems import RESPONSES
from penchant.integrations.webhooks import aep, news, segment
from penchant.operations.webhooks.intake import Taken, take
from penchant.storage.batching import in_thread

router = APIRouter(prefix="/v1/webhooks", tags=["Webhooks"], responses=RESPONSES)


@router.post("/segment")
async def from_segment(request: Request, engine: Serving, x_signature: Annotated[str, Header()] = "") -> Taken:
    """One message or an array, signed with `PENCHANT_SEGMENT_SECRET`: traits, audiences, orders and deletions."""
    body, installation = await request.body(), request.app.state.installation.acting_as("Segment")
    segment.check_signature(engine.settings.segment_secret, body, x_signature)
    translate = partial(segment.translate, installation.now())
    return await take(engine, installation, await in_thread(news.read, body, translate))


@router.post("/aep", dependencies=[BEARER])
async def from_experience_platform(
    request: Request,
    engine: Serving,
    namespace: Annotated[str | None, Query(description="The identity namespace of your customer ids.")] = None,
) -> Taken:
    """One profile or an array, from an HTTP API destination whose bearer token is a server key."""
    await secret_key(request, "server", "admin")
    installation = request.app.state.installation
    translate = partial(aep.translate, namespace, installation.now())
    return await take(engine, installation, await in_thread(news.read, await request.body(), translate))
