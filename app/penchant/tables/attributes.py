"""The columns of a table of products that are no field of the catalogue, read as each item's attributes."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import orjson
import polars as pl

from penchant.domain.catalogue import FIELDS, MAX_ATTRIBUTE_NAME, MAX_ATTRIBUTE_TEXT, MAX_ATTRIBUTE_VALUES
from penchant.tables.platforms import Platform
from penchant.tables.values.text import as_text
from penchant_models.values import fold

_LIST_HEADERS = re.compile(r"(product.?)?(tags|labels|collections|materials)")


class Attributes:
    """Reads the cells of `columns`, which it is given as text."""

    def __init__(self, columns: list[str], platform: Platform) -> None:
        self.columns, self._platform = columns, platform
        self._value_of = {
            name: value
            for name in columns
            for name_header, value_header in platform.options
            if (number := re.fullmatch(name_header, fold(name)))
            for value in columns
            if re.fullmatch(number.expand(value_header), fold(value))
        }
        """For each column that names an option, such as Size, the column that gives its value."""
        self._plain = {name: fold(name) for name in columns if name not in (*self._value_of, *self._value_of.values())}
        self.kept, self.left_out = dict[str, None](), dict[str, None]()
        """The names of the attributes that some item has, and of those with a value that no attribute can hold."""

    def typed(self, cells: pl.Series, decimal_comma: bool) -> pl.Series:
        """The column as numbers, if that changes no digit."""
        text = cells.str.replace(",", ".", literal=True) if decimal_comma else cells
        numbers = text.cast(pl.Float64, strict=False)
        if not numbers.count() or not (numbers.abs() < 1e15).all():
            return cells
        if decimal_comma and numbers.count() == cells.count() and cells.str.contains(",").any():
            return numbers
        if not as_text(numbers).equals(text.str.replace(r"\.0+$", "")):
            return cells
        return numbers.cast(pl.Int64) if (numbers % 1 == 0).all() else numbers

    def of(self, cells: Mapping[str, Any]) -> dict[str, Any]:
        """One item's attributes. A blank cell gives None, which takes an earlier value away."""
        found = {}
        for name, value in self._pairs(cells):
            if name in FIELDS or not 0 < len(name) <= MAX_ATTRIBUTE_NAME or not name.isprintable() or not _fits(value):
                self.left_out[name] = None
            elif value is not None:
                found[name], self.kept[name] = value, None
            else:
                found.setdefault(name)
        return found

    def _pairs(self, cells: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        for column, name in self._plain.items():
            value = cells[column]
            if not isinstance(value, str):
                yield name, value
            elif name == self._platform.assignments:
                pairs = (pair.partition("=") for pair in re.split(r",(?=\w+=)", value))
                yield from ((fold(key), _listed(text, "|")) for key, _, text in pairs)
            else:
                yield from _unfolded(name, value)
        for column, value_column in self._value_of.items():
            if (name := cells[column]) and (value := cells[value_column]) != "Default Title":
                yield fold(str(name)), _listed(value, ", ") if isinstance(value, str) else value


def _unfolded(name: str, text: str) -> Iterator[tuple[str, Any]]:
    """A cell may hold JSON. An object's members get dotted names, or their own if it is called `attributes`."""
    value: Any = _listed(text, ",") if _LIST_HEADERS.fullmatch(name) else text
    if text.startswith(("[", "{")):
        with suppress(orjson.JSONDecodeError):
            value = orjson.loads(text)
    if isinstance(value, dict):
        prefix = "" if name == "attributes" else f"{name}."
        yield from ((prefix + fold(key), member) for key, member in value.items())
    else:
        yield name, value


def _listed(text: str, separator: str) -> str | list[str] | None:
    members = [member.strip() for member in text.split(separator) if member.strip()]
    return members if len(members) > 1 else next(iter(members), None)


def _fits(value: object) -> bool:
    if isinstance(value, list):
        is_flat = all(isinstance(member, str | int | float) for member in value)
        return is_flat and len(value) <= MAX_ATTRIBUTE_VALUES and all(map(_fits, value))
    if isinstance(value, str):
        return len(value) <= MAX_ATTRIBUTE_TEXT and "\0" not in value
    return value is None or (isinstance(value, int | float) and abs(value) < 1e15)
