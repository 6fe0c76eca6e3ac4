"""Turns a typed function into a command, so that each command is only its call and its words."""

import getpass
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar, get_type_hints

import typer
from pydantic import BaseModel, ValidationError

from penchant.cli.options import build, parameters_of
from penchant.cli.output import Answer, progress_on_stderr, show, warn
from penchant.domain.errors import Unavailable
from penchant.domain.settings import Settings
from penchant.operations.installation import Installation
from penchant_models.errors import BadInput, NoSignal, PenchantError

Function = TypeVar("Function", bound=Callable[..., Answer])

_JSON = inspect.Parameter(
    "as_json",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--json", help="Print one JSON document.")],
)


def command(app: typer.Typer, name: str | None = None) -> Callable[[Function], Function]:
    """Registers `function(installation, ...)`. A parameter that is a Pydantic model becomes an option per field."""

    def register(function: Function) -> Function:
        hints = get_type_hints(function, include_extras=True)
        _, *parameters = inspect.signature(function).parameters.values()
        groups = {p.name: hints[p.name] for p in parameters if _is_model(hints[p.name])}
        plain = [p.replace(kind=p.KEYWORD_ONLY, annotation=hints[p.name]) for p in parameters if p.name not in groups]

        def run(as_json: bool, **given: Any) -> None:
            with refusals(), progress_on_stderr() as progress:
                arguments = {p.name: given[p.name] for p in plain}
                arguments |= {group: build(shape, given) for group, shape in groups.items()}
                installation = Installation.open(read_settings(), f"command line ({_user()})", progress)
                try:
                    answer = function(installation, **arguments)
                finally:
                    installation.database.close()
            show(answer, as_json=as_json)
            raise typer.Exit(answer.status)

        fields = [parameter for shape in groups.values() for parameter in parameters_of(shape)]
        vars(run)["__signature__"] = signature = inspect.Signature([*plain, *fields, _JSON])
        run.__annotations__ = {p.name: p.annotation for p in signature.parameters.values()}
        app.command(name or function.__name__.replace("_", "-"), help=function.__doc__)(run)
        return function

    return register


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run as a user who has no name
        return f"uid {os.getuid()}"


def _is_model(hint: object) -> bool:
    return isinstance(hint, type) and issubclass(hint, BaseModel)


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"PENCHANT_{str(problem['loc'][0]).upper()}: {problem['msg']}.") from None


@contextmanager
def refusals() -> Iterator[None]:
    """Ends a command that was refused with one message and its exit status."""
    try:
        yield
    except (PenchantError, OSError) as error:
        warn(str(error))
        raise typer.Exit(3 if isinstance(error, NoSignal) else 1 if isinstance(error, Unavailable) else 2) from None
