"""The console as the server mounts it. It is built on first use, so a server that only decides pays nothing for it."""

from collections.abc import Callable
from functools import cached_property

from anyio import to_thread
from starlette.datastructures import State
from starlette.types import ASGIApp, Receive, Scope, Send

from penchant.domain.errors import Problem
from penchant_models.errors import Spelling


class Console:
    """`state` is the server's own. `problem_of` describes an error, as for the API."""

    def __init__(self, state: State, problem_of: Callable[[Exception, Spelling], Problem]) -> None:
        self.state, self.problem_of = state, problem_of

    @cached_property
    def app(self) -> ASGIApp:
        from penchant.console.app import create_console

        return create_console(self.state, self.problem_of)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = await to_thread.run_sync(lambda: self.app)
        await app(scope, receive, send)
