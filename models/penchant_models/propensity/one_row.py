"""One visitor's values as compiled trees need them: read by name, put in bins, and looked up."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from penchant_models.errors import BadInput
from penchant_models.propensity.features import NORMALISERS, Schema
from penchant_models.propensity.tables import RowExplainer, Tables
from penchant_models.values import Value, fold


class RowReader:
    """Names are matched without case or outer spaces. Unknown names are ignored, and absent features are missing."""

    def __init__(self, schema: Schema) -> None:
        self._readers = _readers(schema)
        self.inputs = frozenset(map(fold, self._readers))
        """Every name that a page may send, folded."""
        self._width, self._features = len(schema.inputs()), len(schema.features)
        self._spans = [
            (place, self._readers[feature.between[0]][0], self._readers[feature.between[1]][0])
            for place, feature in enumerate(schema.features)
            if feature.between
        ]

    def __call__(self, sent: Mapping[str, Value]) -> list[Any]:
        """Every feature's normalised value. Raises BadInput, naming the field, for a value of the wrong type."""
        values: list[Any] = [None] * self._width
        readers = self._readers
        try:
            for name, value in sent.items():
                if reader := readers.get(name) or readers.get(fold(name)):
                    values[reader[0]] = reader[1](value)
        except ValueError as error:
            raise BadInput(f"{name}: {error}.", field=name) from None
        for place, start, end in self._spans:
            if values[start] is not None and values[end] is not None:
                values[place] = float(values[end] - values[start])
        del values[self._features :]
        return values


class RowShap:
    """The SHAP values of one row of normalised values."""

    def __init__(self, schema: Schema, tables: Tables) -> None:
        first_bins, missing_bins = tables.first_bin[:-1].tolist(), (tables.first_bin[1:] - 1).tolist()
        self._binning = [
            (first, missing, None, feature.codes())
            if feature.kind == "category"
            else (first, missing, tables.cuts_of(place).tolist(), {})
            for place, (feature, first, missing) in enumerate(
                zip(schema.features, first_bins, missing_bins, strict=True)
            )
        ]
        self._look_up = RowExplainer(tables)

    def __call__(self, values: Sequence[Any]) -> NDArray[np.float64]:
        return self._look_up(
            [
                missing
                if value is None
                else first + (codes.get(value, len(codes)) if cuts is None else bisect_right(cuts, value))
                for value, (first, missing, cuts, codes) in zip(values, self._binning, strict=True)
            ]
        )


def _readers(schema: Schema) -> dict[str, tuple[int, Callable[[object], Any]]]:
    """Each accepted name, as spelled and folded → the place of its value and the function that normalises it."""
    readers = {name: (place, NORMALISERS[kind]) for place, (name, kind) in enumerate(schema.inputs().items())}
    readers |= {column: readers[name] for column, name in schema.renamed.items() if name in readers}
    return readers | {fold(name): reader for name, reader in readers.items()}
