"""The whole server, assembled."""

import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.routing import Route

from penchant.api import browser, health, online, target, webhooks
from penchant.api.admin.router import router as admin
from penchant.api.allocations import ALLOCATION_DUTIES
from penchant.api.drift import DRIFT_DUTIES
from penchant.api.front import Front
from penchant.api.jobs import JOB_DUTIES
from penchant.api.problems import handle_problems, problem_of
from penchant.api.results import RESULT_DUTIES
from penchant.console.mount import Console
from penchant.domain.settings import Settings
from penchant.operations import pool
from penchant.operations.installation import Installation
from penchant.operations.webhooks.duties import WEBHOOK_DUTIES
from penchant.serving.duties import SERVING_DUTIES, running
from penchant.serving.engine import SHUTDOWN_SECONDS, Engine
from penchant.storage.batching import finish_threads

ROUTERS = [online.described, target.router, webhooks.router, browser.router, health.router, admin]
DUTIES = [*SERVING_DUTIES, *RESULT_DUTIES, *WEBHOOK_DUTIES, *JOB_DUTIES, *DRIFT_DUTIES, *ALLOCATION_DUTIES]


def create_app(settings: Settings) -> Front:
    # FastAPI silences this for the body types that it builds at once, but ours are built on first use.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    installation = Installation.open(settings, "server", hurried=True)
    engine = Engine(settings, installation.database)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await engine.start()
        async with running(engine, DUTIES):
            yield
        await engine.close()
        pool.close()
        await finish_threads(SHUTDOWN_SECONDS)
        installation.database.close()

    # Operators paste admin keys into /docs, so that page loads nothing from another host, and asks no validator.
    api = FastAPIOffline(
        title="Penchant",
        version=version("penchant"),
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,  # which names the methods of clients
    )
    # FastAPI would write the document on the event loop, and so hold up decisions for a second.
    api.router.routes.insert(0, Route("/openapi.json", lambda _: JSONResponse(api.openapi())))
    api.state.installation, api.state.engine = installation, engine
    handle_problems(api)
    for router in ROUTERS:
        api.include_router(router)
    api.get("/", include_in_schema=False)(lambda: RedirectResponse("/console/"))
    api.mount("/console", Console(api.state, problem_of))
    return Front(api, engine)
