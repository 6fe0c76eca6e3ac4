"""The admin API, as methods that follow from the server's own OpenAPI document, so that none can be missing."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from keyword import iskeyword
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from pydantic_core import to_jsonable_python

DOCUMENT = "/openapi.json"
TIMEOUT_SECONDS = 600
"""Some operations search or analyse a whole table."""
_GUARDS = [{"in": "header", "name": name} for name in ("Idempotency-Key", "If-None-Match")]
"""The server reads these headers of any change, so the document does not list them for each."""

Result = TypeVar("Result")


class Admin(Generic[Result]):
    """Has a method for each operation under `/v1/admin`, named by the operation id that `/docs` shows.

    The path's values come first, and then the body, if it is given whole. A keyword is a parameter of that name, or
    else a field of the body. A file is a `Path` or an open file.
    """

    def __init__(self, call: Callable[..., Result]) -> None:
        self._call = call

    def __getattr__(self, name: str) -> Callable[..., Result]:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._call, name)


class Operations:
    def __init__(self, document: Mapping[str, Any]) -> None:
        self._by_id = {
            operation["operationId"]: (method, path, operation)
            for path, methods in document["paths"].items()
            for method, operation in methods.items()
            if path.startswith("/v1/admin/")
        }

    def request(self, name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of httpx's `request` for one call of a method of `Admin`."""
        if name not in self._by_id:
            raise AttributeError(f"The admin API has no operation {name!r}. It has: {', '.join(sorted(self._by_id))}.")
        method, path, operation = self._by_id[name]
        unused, fields = list(arguments), dict(keywords)
        placed: dict[str, dict[str, Any]] = {"path": {}, "query": {}, "header": {}}
        for parameter in (*operation.get("parameters", ()), *_GUARDS):
            where, keyword = parameter["in"], _keyword(parameter["name"])
            if (value := unused.pop(0) if where == "path" and unused else fields.pop(keyword, None)) is not None:
                placed[where][parameter["name"]] = value
            elif parameter.get("required"):
                raise TypeError(f"{name}() needs {keyword}.")
        formats = operation.get("requestBody", {}).get("content", {})
        if len(unused) + bool(fields) > bool(formats):
            raise TypeError(f"{name}() was given too much: {', '.join([*map(repr, unused), *fields]):.200}.")
        request = {
            "method": method,
            "url": path.format_map({key: _path_segment(value) for key, value in placed["path"].items()}),
            "params": placed["query"],
            "headers": placed["header"],
            "timeout": TIMEOUT_SECONDS,
        }
        body = unused[0] if unused else fields
        if "multipart/form-data" in formats:
            return request | _form(body)
        return request | {"json": to_jsonable_python(body)} if formats else request


def _keyword(parameter: str) -> str:
    word = parameter.lower().replace("-", "_")
    return f"{word}_" if iskeyword(word) else word


def _path_segment(value: object) -> str:
    """Dots are escaped too, or an id such as `..` would lead to another path."""
    return quote(str(value), safe="").replace(".", "%2E")


def _form(fields: Mapping[str, Any]) -> dict[str, Any]:
    files, data = dict[str, Any](), dict[str, Any]()
    for name, value in fields.items():
        if isinstance(value, Path):
            files[name] = value.name, value.read_bytes()
        elif hasattr(value, "read"):
            files[name] = value
        elif value is not None:
            data[name] = json.dumps(value) if isinstance(value, Mapping) else value
    return {"files": files, "data": data}
