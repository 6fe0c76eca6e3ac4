"""All that a server loads of a propensity model: one visitor's values in; score, segment and reasons out."""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from penchant_models.config import Strict
from penchant_models.errors import BadInput
from penchant_models.propensity.features import NORMALISERS, Schema
from penchant_models.propensity.tables import RowExplainer, Tables
from penchant_models.saved import Saved
from penchant_models.segments.scorer import Fork, Needs, SegmentScorer
from penchant_models.values import Value, fold

_TRIAL = "trial_"


class Manifest(Strict):
    format: Literal[1] = 1
    reads: Schema
    base: float
    """The log-odds before any feature is considered."""
    offer: str | None = None
    segments: tuple[str, ...]
    forks: tuple[Fork, ...] = ()
    needs: Needs | None = None


class ScoredRow(NamedTuple):
    score: float
    segment: str | None
    """None while features that would decide it are missing."""
    base: float
    contributions: list[float]
    """SHAP values in log-odds, in the order of `Scorer.features`. The score is the sigmoid of `base` plus their sum."""
    values: list[Value]
    """The normalised values, in the same order."""


class Scorer:
    """Names are matched without case or outer spaces. Unknown names are ignored, and absent features are missing."""

    def __init__(
        self,
        manifest: Manifest,
        tables: Tables,
        segments: SegmentScorer,
        xgboost_model: bytes,
        trials: Mapping[int, bytes] | None = None,
    ) -> None:
        self.manifest, self.tables, self.segments = manifest, tables, segments
        self.xgboost_model = xgboost_model
        """The same trees in XGBoost's own UBJSON format."""
        self.trials = dict(trials or {})
        """The trees of `trials.Trials`, by which the next version is compared with this one."""
        self.schema, self.base, self.offer = manifest.reads, manifest.base, manifest.offer
        self.features = self.schema.names
        self._readers = _readers(self.schema)
        self.inputs = frozenset(map(fold, self._readers))
        """Every name that a page may send, folded."""
        self._width = len(self.schema.inputs())
        self._spans = [
            (place, self._readers[feature.between[0]][0], self._readers[feature.between[1]][0])
            for place, feature in enumerate(self.schema.features)
            if feature.between
        ]
        first_bins, missing_bins = tables.first_bin[:-1].tolist(), (tables.first_bin[1:] - 1).tolist()
        self._binning = [
            (first, missing, None, feature.codes())
            if feature.kind == "category"
            else (first, missing, tables.cuts_of(place).tolist(), {})
            for place, (feature, first, missing) in enumerate(
                zip(self.schema.features, first_bins, missing_bins, strict=True)
            )
        ]
        self._shap = RowExplainer(tables)

    def values(self, sent: Mapping[str, Value]) -> dict[str, Value]:
        """Every feature's normalised value. Raises BadInput, naming the field, for a value of the wrong type."""
        return dict(zip(self.features, self._read(sent), strict=True))

    def explain(self, sent: Mapping[str, Value]) -> ScoredRow:
        values = self._read(sent)
        bins = [
            missing
            if value is None
            else first + (codes.get(value, len(codes)) if cuts is None else bisect_right(cuts, value))
            for value, (first, missing, cuts, codes) in zip(values, self._binning, strict=True)
        ]
        shap = self._shap(bins)
        contributions = shap.tolist()
        score = sigmoid(self.base + sum(contributions))
        return ScoredRow(score, self.segments.name_of(shap, values), self.base, contributions, values)

    def missing_features(self, values: Sequence[Value]) -> list[str]:
        """The important features that a scored row's `values` lack, strongest first."""
        return [self.features[place] for place in self.segments.lacking(values)] if None in values else []

    def _read(self, sent: Mapping[str, Value]) -> list[Any]:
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
        del values[len(self.features) :]
        return values

    def save(self) -> Saved:
        arrays = {field.name: getattr(self.tables, field.name) for field in fields(Tables)}
        arrays |= {"centres": self.segments.centres, "xgboost": np.frombuffer(self.xgboost_model, np.uint8)}
        arrays |= {f"{_TRIAL}{quarter}": np.frombuffer(trees, np.uint8) for quarter, trees in self.trials.items()}
        return Saved(self.manifest.model_dump_json(), arrays)

    @classmethod
    def load(cls, saved: Saved) -> Self:
        manifest = Manifest.model_validate_json(saved.manifest)
        tables = Tables(**{field.name: saved.arrays[field.name] for field in fields(Tables)})
        segments = SegmentScorer(manifest.segments, saved.arrays["centres"], manifest.forks, manifest.needs)
        trials = {
            int(name.removeprefix(_TRIAL)): trees.tobytes()
            for name, trees in saved.arrays.items()
            if name.startswith(_TRIAL)
        }
        return cls(manifest, tables, segments, saved.arrays["xgboost"].tobytes(), trials)


def sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def _readers(schema: Schema) -> dict[str, tuple[int, Callable[[object], Any]]]:
    """Each accepted name, as spelled and folded → the place of its value and the function that normalises it."""
    readers = {name: (place, NORMALISERS[kind]) for place, (name, kind) in enumerate(schema.inputs().items())}
    readers |= {column: readers[name] for column, name in schema.renamed.items() if name in readers}
    return readers | {fold(name): reader for name, reader in readers.items()}
