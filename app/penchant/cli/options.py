"""Makes a command's options from the fields of a Pydantic model, and the model from the options given."""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import typer
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from penchant.cli.output import flag
from penchant.domain.validation import complaint
from penchant_models.errors import BadInput

Shape = TypeVar("Shape", bound=BaseModel)

Data = Annotated[str, typer.Argument(metavar="DATA", help="A file or glob, or a database URL with --query.")]
ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="The model's name.")]
VersionNumber = Annotated[int | None, typer.Option("--version", metavar="N", help="By default, the live version.")]
Out = Annotated[Path, typer.Option(metavar="FILE", help="The file to write: .csv, .parquet or .xlsx.")]


def parameters_of(shape: type[BaseModel]) -> Iterator[inspect.Parameter]:
    """Values stay text, and options that were not given stay None: parsing and defaults are the model's."""
    for name, field in shape.model_fields.items():
        kind = _bare(field.annotation)
        repeated = get_origin(kind) in (tuple, list, set, frozenset, dict)
        switches = f"{flag(name)}/{flag('no_' + name)}" if kind is bool and field.default is not False else flag(name)
        option = typer.Option(
            switches,
            help=" ".join((field.description or "").split()) + (" Can be repeated." * repeated) + _default(field),
            metavar=None if kind is bool else _metavar(kind, field),
        )
        given_as: Any = bool | None if kind is bool else list[str] | None if repeated else str | None
        default = inspect.Parameter.empty if field.is_required() else None
        yield inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[given_as, option]
        )


def usage_of(shapes: Iterable[type[BaseModel]]) -> str:
    """The options as a usage line has them: those that must be given, and then the rest."""
    fields = [(name, field) for shape in shapes for name, field in shape.model_fields.items() if field.is_required()]
    return " ".join(
        [*(f"{flag(name)} {_metavar(_bare(field.annotation), field)}" for name, field in fields), "[OPTIONS]"]
    )


def parse(context: typer.Context, shapes: Iterable[type[BaseModel]]) -> dict[str, Any]:
    """Reads a command's left-over words as options of shapes that only its first arguments could tell."""

    def collect(**given: Any) -> dict[str, Any]:
        return given

    parameters = [parameter.replace(default=None) for shape in shapes for parameter in parameters_of(shape)]
    vars(collect)["__signature__"] = inspect.Signature(parameters)
    collect.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command()(collect)
    return dict(app(context.args, prog_name=context.command_path, standalone_mode=False))


def build(shape: type[Shape], given: Mapping[str, Any]) -> Shape:
    values = {
        name: _typed_in(name, _bare(field.annotation), given[name])
        for name, field in shape.model_fields.items()
        if given[name] is not None
    }
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        option = f"{flag(str(problem['loc'][0]))} {problem['input']}: " if problem["loc"] else ""
        message = option + complaint(problem)
        hint = " A share is written as 0.05 or 5%." if _is_above_a_share(problem) else ""
        raise BadInput(f"{message[0].upper()}{message[1:]}.{hint}") from None


def _is_above_a_share(problem: Mapping[str, Any]) -> bool:
    bounds = problem.get("ctx", {})
    return bool(0 < bounds.get("le", bounds.get("lt", 0)) <= 1)


def _typed_in(name: str, kind: Any, given: Any) -> Any:
    """An option's text in a form that Pydantic reads as it was meant. It would take 20270131 for Unix time."""
    if get_origin(kind) is dict:
        return _pairs(name, given)
    if kind is float and isinstance(given, str):
        return re.sub(r"^(-?[\d.]+)%$", r"\1e-2", given)
    if kind in (date, datetime) and isinstance(given, str):
        return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", given)
    return given


def _pairs(name: str, texts: list[str]) -> dict[str, str]:
    if wrong := [text for text in texts if "=" not in text]:
        raise BadInput(f"{flag(name)} needs NAME=VALUE, not {wrong[0]!r}.")
    return dict(text.split("=", 1) for text in texts)


def _bare(hint: Any) -> Any:
    """The type without its constraints and its `| None`."""
    if get_origin(hint) in (Annotated, Union, UnionType):
        return _bare(next(member for member in get_args(hint) if member is not NoneType))
    return hint


def _metavar(kind: Any, field: FieldInfo) -> str:
    if field.title:
        return field.title
    if get_origin(kind) is Literal:
        return "|".join(map(str, get_args(kind)))
    if get_origin(kind) is dict:
        return "NAME=VALUE"
    if get_args(kind):
        return _metavar(_bare(get_args(kind)[0]), field)
    return {"int": "N", "float": "X", "date": "DATE", "datetime": "TIME"}.get(kind.__name__, "TEXT")


def _default(field: FieldInfo) -> str:
    default = field.default
    is_worth_showing = isinstance(default, str | int | float) and not isinstance(default, bool) and default != ""
    return f" Default: {default}." if is_worth_showing else ""
