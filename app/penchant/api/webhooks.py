"""`/v1/webhooks`: what audience tools send."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request

from penchant.api.access import BEARER, Serving, secret_key
from penchant.api.problems import RESPONSES
from penchant.domain.errors import Forbidden, Unauthorized
from penchant.integrations.ignored import PassedOver, Source, count_ignored
from penchant.integrations.webhooks import aep, news, segment
from penchant.operations.webhooks.intake import Taken, take
from penchant.serving.engine import Engine
from penchant.storage.batching import in_thread

router = APIRouter(prefix="/v1/webhooks", tags=["Webhooks"], responses=RESPONSES)
_OR_A_KEY = "Or send a server key, as `Authorization: Bearer KEY`, as a batch must."


@router.post("/segment", dependencies=[BEARER])
async def from_segment(request: Request, engine: Serving, x_signature: Annotated[str, Header()] = "") -> Taken:
    """One message or an array: traits, audiences, orders and deletions.

    It is signed with `PENCHANT_SEGMENT_SECRET`, or else comes with a server key, which cannot delete.
    """
    body, installation = await request.body(), request.app.state.installation.acting_as("Segment")
    with _counting_strangers(engine, "segment"):
        if segment.is_signed(engine.settings.segment_secret, body, x_signature):
            may_erase = True
        elif "authorization" in request.headers:
            may_erase = (await secret_key(request, "server", "admin")).role == "admin"
        elif engine.settings.segment_secret:
            raise Unauthorized(f"X-Signature must be the hexadecimal HMAC-SHA1 of the whole body. {_OR_A_KEY}")
        else:
            raise Forbidden(f"Set PENCHANT_SEGMENT_SECRET to the shared secret of the destination. {_OR_A_KEY}")
    translate = partial(segment.translate, installation.now(), may_erase=may_erase)
    return await take(engine, installation, "segment", await in_thread(news.read, body, translate))


@router.post("/aep", dependencies=[BEARER])
async def from_experience_platform(
    request: Request,
    engine: Serving,
    namespace: Annotated[str | None, Query(description="The identity namespace of your customer ids.")] = None,
) -> Taken:
    """One profile or an array, from an HTTP API destination whose bearer token is a server key."""
    with _counting_strangers(engine, "aep"):
        await secret_key(request, "server", "admin")
    installation = request.app.state.installation
    translate = partial(aep.translate, namespace, installation.now())
    return await take(engine, installation, "aep", await in_thread(news.read, await request.body(), translate))


@contextmanager
def _counting_strangers(engine: Engine, source: Source) -> Iterator[None]:
    try:
        yield
    except (Unauthorized, Forbidden):
        count_ignored(engine.hot, source, [PassedOver("unauthorized")])
        raise
