"""Turns a typed function into a command, so that each command is only its call and its words."""

import getpass
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_type_hints

import typer
from pydantic import BaseModel, ValidationError

from penchant.cli.options import build, parameters_of, usage_of
from penchant.cli.output import Answer, progress_on_stderr, show, warn
from penchant.domain.errors import Unavailable
from penchant.domain.validation import complaint
from penchant_models.config import Progress
from penchant_models.errors import BadInput, NoSignal, PenchantError

if TYPE_CHECKING:
    from penchant.domain.settings import Settings
    from penchant.operations.installation import Installation

Function = TypeVar("Function", bound=Callable[..., Answer])

_PROVIDED = ("installation", "progress")
_JSON = inspect.Parameter(
    "as_json",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--json", help="Print one JSON document.")],
)


def command(
    app: typer.Typer, name: str | None = None, *, takes_other_options: bool = False
) -> Callable[[Function], Function]:
    """Registers a function. A parameter that is a Pydantic model becomes an option per field.

    One named `installation` or `progress` is given that. A command without the first imports and opens no database.
    With `takes_other_options`, the words that it does not know are left in its context, for `options.parse`.
    """

    def register(function: Function) -> Function:
        hints = get_type_hints(function, include_extras=True)
        parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in _PROVIDED]
        groups = {p.name: hints[p.name] for p in parameters if _is_model(hints[p.name])}
        plain = [p.replace(kind=p.KEYWORD_ONLY, annotation=hints[p.name]) for p in parameters if p.name not in groups]

        def run(as_json: bool, **given: Any) -> None:
            with refusals(), progress_on_stderr() as progress, ExitStack() as opened:
                arguments = {p.name: given[p.name] for p in plain}
                arguments |= {group: build(shape, given) for group, shape in groups.items()}
                if "progress" in hints:
                    arguments["progress"] = progress
                if "installation" in hints:
                    arguments["installation"] = opened.enter_context(_installation(progress))
                answer = function(**arguments)
            show(answer, as_json=as_json)
            raise typer.Exit(answer.status)

        fields = [parameter for shape in groups.values() for parameter in parameters_of(shape)]
        vars(run)["__signature__"] = signature = inspect.Signature([*plain, *fields, _JSON])
        run.__annotations__ = {p.name: p.annotation for p in signature.parameters.values()}
        purpose = (function.__doc__ or "").partition("\n\n")[0]
        app.command(
            name or function.__name__.replace("_", "-"),
            help=function.__doc__,
            short_help=purpose,
            options_metavar=usage_of(groups.values()),
            context_settings=dict.fromkeys(["allow_extra_args", "ignore_unknown_options"], takes_other_options),
        )(run)
        return function

    return register


@contextmanager
def _installation(progress: Progress) -> Iterator["Installation"]:
    from penchant.operations.installation import Installation

    installation = Installation.open(read_settings(), f"command line ({_user()})", progress)
    with closing(installation.database):
        yield installation


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run as a user who has no name
        return f"uid {os.getuid()}"


def _is_model(hint: object) -> bool:
    return isinstance(hint, type) and issubclass(hint, BaseModel)


def read_settings() -> "Settings":
    from penchant.domain.settings import Settings

    known = [name.upper() for name in Settings.model_fields]
    for name in (variable.removeprefix("PENCHANT_") for variable in os.environ if variable.startswith("PENCHANT_")):
        # Left alone, a misspelt database URL would send everything to SQLite.
        if name not in known and (meant := get_close_matches(name, known, cutoff=0.9)):
            raise BadInput(f"There is no setting PENCHANT_{name}. Did you mean PENCHANT_{meant[0]}?")
    try:
        settings = Settings()
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"PENCHANT_{str(problem['loc'][0]).upper()}: {complaint(problem)}.") from None
    if not {"home", "database_url"} & settings.model_fields_set and not settings.home.exists():
        where = settings.home.resolve()
        typer.echo(f"Starting a new installation in {where}. PENCHANT_HOME can name another.", err=True)
    return settings


@contextmanager
def refusals() -> Iterator[None]:
    """Ends a command that was refused with one message and its exit status."""
    try:
        yield
    except (PenchantError, OSError) as error:
        warn(error.message if isinstance(error, PenchantError) else str(error))
        raise typer.Exit(3 if isinstance(error, NoSignal) else 1 if isinstance(error, Unavailable) else 2) from None
