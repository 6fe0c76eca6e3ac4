"""What an orchestrator and Prometheus ask."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

from penchant.api.access import BEARER, Serving, secret_key
from penchant.api.problems import RESPONSES
from penchant.serving import metrics
from penchant.serving.duties import stores_up
from penchant.storage.batching import in_thread

router = APIRouter(tags=["Health"], responses=RESPONSES)


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(BaseModel):
    status: Literal["ok", "degraded"]
    database: bool
    hot_store: bool


@router.get("/healthz")
async def health() -> Health:
    """The process is answering."""
    return Health()


@router.get("/readyz")
async def readiness(engine: Serving) -> Readiness:
    """The server can decide. It still can while a store is down, so that is reported here, but is no failure."""
    _ = engine.snapshot
    up = stores_up(engine)
    return Readiness(status="ok" if all(up.values()) else "degraded", **up)


@router.get("/metrics", dependencies=[BEARER], response_class=Response)
async def prometheus_metrics(request: Request) -> Response:
    """Gives the metrics of all the workers of this server. Needs an admin or server key."""
    await secret_key(request, "admin", "server")
    return Response(await in_thread(metrics.exposition), media_type=CONTENT_TYPE_PLAIN_0_0_4)
