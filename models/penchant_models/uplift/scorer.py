"""All that a server loads of an uplift model: one visitor's values in; effects, best arm, segment and reasons out."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Literal, NamedTuple, Self

import numpy as np

from penchant_models.config import Strict
from penchant_models.propensity.features import Schema
from penchant_models.propensity.one_row import RowReader, RowShap
from penchant_models.propensity.tables import Tables
from penchant_models.saved import Saved
from penchant_models.segments.scorer import Needs, SegmentScorer
from penchant_models.values import Value


class ArmTables(NamedTuple):
    """An arm's effect is `base`, plus `unit` times the sum of the SHAP values in `tables`."""

    tables: Tables
    unit: float
    base: float


class Arm(Strict):
    name: str
    cost: float
    """Beyond the control's."""
    unit: float
    base: float


class Manifest(Strict):
    format: Literal[1] = 1
    reads: Schema
    control: str
    arms: tuple[Arm, ...]
    """All but the control."""
    value: float
    segments: tuple[str, ...]
    """The name of each centre. Several may share one."""
    needs: Needs
    only_arm: str | None = None
    """The arm that everybody gets, where the effects are too uncertain to choose by."""


class ScoredRow(NamedTuple):
    best_arm: str
    """The one that earns most after its cost, which may be the control."""
    effects: dict[str, float]
    """The effect of each arm but the control, in the metric's unit."""
    segment: str | None
    """None while features that would decide it are missing."""
    contributions: list[float]
    """The SHAP values of the best arm but the control, by `Scorer.features`. With its base they sum to its effect."""
    values: list[Value]


class Scorer:
    """Answers for one visitor at a time, with NumPy alone. Names are matched without case or outer spaces."""

    def __init__(self, manifest: Manifest, tables: Sequence[Tables], segments: SegmentScorer) -> None:
        self.manifest, self.tables, self.segments = manifest, tables, segments
        self.schema, self.features = manifest.reads, manifest.reads.names
        self._reader = RowReader(self.schema)
        self.inputs = self._reader.inputs
        self._shaps = [RowShap(self.schema, own) for own in tables]
        self._arms = [(arm.name, arm.unit, arm.base, arm.cost) for arm in manifest.arms]

    def values(self, sent: Mapping[str, Value]) -> dict[str, Value]:
        """Every feature's normalised value. Raises BadInput, naming the field, for a value of the wrong type."""
        return dict(zip(self.features, self._reader(sent), strict=True))

    def explain(self, sent: Mapping[str, Value]) -> ScoredRow:
        """One visitor's best arm, effects, segment and SHAP values."""
        values, worth = self._reader(sent), self.manifest.value
        shaps = [shap(values) for shap in self._shaps]
        effects, best, most = {}, 0, -float("inf")
        for place, (name, unit, base, cost) in enumerate(self._arms):
            effects[name] = effect = base + unit * sum(shaps[place].tolist())
            if (gain := worth * effect - cost) > most:
                best, most = place, gain
        name, unit, _, _ = self._arms[best]
        segment = self.segments.name_of(np.concatenate(shaps), values * len(shaps))
        best_arm = self.manifest.only_arm or (name if most > 0 else self.manifest.control)
        return ScoredRow(best_arm, effects, segment, (unit * shaps[best]).tolist(), values)

    def save(self) -> Saved:
        arrays = {
            f"{field.name}_{place}": getattr(own, field.name)
            for place, own in enumerate(self.tables)
            for field in fields(Tables)
        }
        return Saved(self.manifest.model_dump_json(), arrays | {"centres": self.segments.centres})

    @classmethod
    def load(cls, saved: Saved) -> Self:
        manifest = Manifest.model_validate_json(saved.manifest)
        tables = [
            Tables(**{field.name: saved.arrays[f"{field.name}_{place}"] for field in fields(Tables)})
            for place in range(len(manifest.arms))
        ]
        return cls(manifest, tables, SegmentScorer(manifest.segments, saved.arrays["centres"], needs=manifest.needs))
