"""Writes docs/reference.md from the library's docstrings. A test fails while the page is out of date."""

import ast
import inspect
import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

from pydantic import BaseModel

import penchant
import penchant_models
from penchant_models.report import Report

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
HEAD = """# Library reference

`scripts/reference.py` makes this page from the docstrings. [In a notebook](learn/notebook.md) shows the calls in use.
"""


def page() -> str:
    names = [found.name for found in iter_modules(penchant_models.__path__, "penchant_models.") if found.ispkg]
    packages = [package for package in (penchant, *map(import_module, names)) if hasattr(package, "__all__")]
    return "\n".join([HEAD, *(part + "\n" for package in packages for part in _package(package))])


def _package(package: ModuleType) -> Iterator[str]:
    yield f"## {package.__name__}\n\n{_doc(package)}"
    exported = {name: getattr(package, name) for name in package.__all__}
    if calls := [_call(name, value) for name, value in exported.items() if inspect.isfunction(value)]:
        yield "\n".join(calls)
    for name, value in exported.items():
        if inspect.isclass(value):
            yield f"### {package.__name__.rpartition('.')[2]}.{name}\n\n{_doc(value)}"
            yield from _settings(value) if name.endswith(("Config", "Query")) else _members(value)


def _settings(config: type[BaseModel]) -> Iterator[str]:
    config.model_rebuild()
    rows = []
    for name, field in config.model_fields.items():
        default = field.get_default(call_default_factory=True)
        shown = "required" if field.is_required() else "" if default in (None, (), {}) else f"`{default!r}`"
        rows.append(f"| `{name}` | {shown} | {_in_a_line(field.description or '')} |")
    yield "\n".join(["| Field | Default | |", "|---|---|---|", *rows])


def _members(cls: type) -> Iterator[str]:
    """Only what has a docstring is listed. A report's figures are too many, and its own fields describe them."""
    if issubclass(cls, Report):
        return
    lines = [f"- `{name}`: {doc}" for name, doc in _attributes(cls) if is_dataclass(cls) and not name.startswith("_")]
    for name, member in inspect.getmembers(cls):
        function = getattr(member, "fget", member)
        is_own = inspect.isfunction(function) and function.__module__.startswith("penchant")
        if is_own and function.__doc__ and not name.startswith("_"):
            lines.append(_call(name, member) if function is member else f"- `{name}`: {_doc(member)}")
    if lines:
        yield "\n".join(lines)


def _attributes(cls: type) -> Iterator[tuple[str, str]]:
    body = ast.parse(inspect.getsource(cls)).body[0].body  # type: ignore[attr-defined]
    for field, after in pairwise(body):
        match field, after:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(doc))):
                yield name, _in_a_line(doc)


def _call(name: str, function: Any) -> str:
    """Without annotations, which each version of Python and NumPy prints in its own way."""
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    shown = re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(bare)))
    return f"- `{name}{shown}`: {_doc(function)}"


def _doc(documented: Any) -> str:
    """What has no docstring is described by its module's."""
    return _in_a_line(documented.__doc__ or import_module(documented.__module__).__doc__ or "")


def _in_a_line(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
