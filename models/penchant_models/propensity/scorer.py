"""All that a server loads of a propensity model: one visitor's values in; score, segment and reasons out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Literal, NamedTuple, Self

import numpy as np

from penchant_models.config import Strict
from penchant_models.propensity.features import Schema
from penchant_models.propensity.one_row import RowReader, RowShap
from penchant_models.propensity.tables import Tables
from penchant_models.saved import Saved
from penchant_models.segments.scorer import Fork, Needs, SegmentScorer
from penchant_models.values import Value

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
        self._read, self._shap = RowReader(self.schema), RowShap(self.schema, tables)
        self.inputs = self._read.inputs
        """Every name that a page may send, folded."""

    def values(self, sent: Mapping[str, Value]) -> dict[str, Value]:
        """Every feature's normalised value. Raises BadInput, naming the field, for a value of the wrong type."""
        return dict(zip(self.features, self._read(sent), strict=True))

    def explain(self, sent: Mapping[str, Value]) -> ScoredRow:
        values = self._read(sent)
        shap = self._shap(values)
        contributions = shap.tolist()
        score = sigmoid(self.base + sum(contributions))
        return ScoredRow(score, self.segments.name_of(shap, values), self.base, contributions, values)

    def missing_features(self, values: Sequence[Value]) -> list[str]:
        """The important features that a scored row's `values` lack, strongest first."""
        return [self.features[place] for place in self.segments.lacking(values)] if None in values else []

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
