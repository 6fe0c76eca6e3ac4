"""Runs the app under uvicorn, in this process or in several workers."""

import gc
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from penchant.api.whole_replies import WholeReplies
from penchant.domain.settings import Settings
from penchant.operations import logs
from penchant.operations.orphans import when_orphaned
from penchant.serving import metrics
from penchant.storage.hot.claim import sole_server
from penchant_models.errors import BadInput

if TYPE_CHECKING:
    from fastapi import APIRouter

DRAIN_SECONDS = 5
KEEP_ALIVE_SECONDS = 75
"""Longer than a load balancer's usual 60, so that it is never the server that closes a connection about to be used."""


def run(settings: Settings, host: str, port: int, workers: int, announce: Callable[[str], "APIRouter | None"]) -> None:
    """Serves until SIGTERM or Ctrl-C.

    `announce` is given the address once the port is open. A lone worker also serves the routes that it returns.
    """
    if workers > 1 and not settings.redis_url:
        raise BadInput("Several workers need PENCHANT_REDIS_URL: without Redis, each would have its own sessions.")
    claim: AbstractContextManager[None] = nullcontext() if settings.redis_url else sole_server(settings.home)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        stack.enter_context(claim)
        listener = stack.enter_context(_listen(host, port))
        more_routes = announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        # Once it has shut down, uvicorn raises the signal again. A clean stop should not look like a killing.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        if workers > 1:
            os.environ[metrics.SHARED_FOLDER_VARIABLE] = stack.enter_context(tempfile.TemporaryDirectory())
            Multiprocess(_config(f"{__name__}:worker_app", settings, workers), sockets=[listener]).run()
        else:
            uvicorn.Server(_config(lambda: worker_app(settings, more_routes), settings, workers)).run(
                sockets=[listener]
            )


def worker_app(settings: Settings | None = None, more_routes: "APIRouter | None" = None) -> Any:
    from penchant.api.app import create_app

    app = create_app(settings or Settings())
    if more_routes:
        app.api.include_router(more_routes)
    when_orphaned(partial(signal.raise_signal, signal.SIGTERM))  # or it would keep the port from the next supervisor
    # A full collection would walk every imported module while requests wait.
    gc.freeze()
    gc.set_threshold(5000)
    return app


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise BadInput(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _config(factory: Callable[[], Any] | str, settings: Settings, workers: int) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        workers=workers,
        lifespan="on",
        http=WholeReplies,
        ws="none",
        log_config=logs.CONFIGURATION,
        access_log=False,
        server_header=False,
        forwarded_allow_ips=settings.trusted_proxies,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        timeout_worker_healthcheck=30,
    )
