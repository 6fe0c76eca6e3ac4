"""Asks every live propensity and uplift model about one visitor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Generic, TypeAlias, TypeVar

from penchant.domain.decisions import Propensity, Reason, Uplift, uplift_facts
from penchant_models.errors import BadInput
from penchant_models.values import Value, fold

if TYPE_CHECKING:
    from penchant_models import propensity, uplift

Scorer: TypeAlias = "propensity.Scorer | uplift.Scorer"
ScorerT = TypeVar("ScorerT", bound=Scorer)
Row = TypeVar("Row")

TOP_REASONS = 3


class Propensities:
    """Both arguments map a model's name to its version and scorer."""

    def __init__(
        self, models: Mapping[str, tuple[int, propensity.Scorer]], uplifts: Mapping[str, tuple[int, uplift.Scorer]]
    ) -> None:
        self._models = [_PropensityModel(name, *model) for name, model in models.items()]
        self._uplifts = [_UpliftModel(name, *model) for name, model in uplifts.items()]
        self.scorers: dict[str, Scorer] = {model.name: model.scorer for model in self._models}
        self.scorers |= {model.name: model.scorer for model in self._uplifts}
        self.items = {model.name: model.scorer.offer for model in self._models if model.scorer.offer}
        """The item that each model offers, for those that were trained with one."""
        kinds = [(fold(name), kind) for each in self.scorers.values() for name, kind in each.schema.inputs().items()]
        self._fit_for_text = {name for name, _ in kinds} - {name for name, kind in kinds if kind != "category"}
        self._fit_for_numbers = {name for name, _ in kinds} - {name for name, kind in kinds if kind == "date"}

    def check(self, features: Mapping[str, Value], field: str = "features") -> None:
        """Refuses a value of the wrong type, before it can get into a session."""
        texts, numbers = self._fit_for_text, self._fit_for_numbers
        doubtful = {
            name: value for name, value in features.items() if name not in (texts if type(value) is str else numbers)
        }
        try:
            for scorer in self.scorers.values() if doubtful else ():
                scorer.values(doubtful)
        except BadInput as error:
            raise BadInput(str(error), f"{field}.{error.field}") from None

    def score(self, features: Mapping[str, Value], facts: dict[str, object], *, explain: bool) -> dict[str, Propensity]:
        """Each model's answer. Its score, segment and derived features are also added to `facts`."""
        return {model.name: model.answer(features, facts, explain) for model in self._models}

    def effects(self, features: Mapping[str, Value], facts: dict[str, object], *, explain: bool) -> dict[str, Uplift]:
        """Each uplift model's answer, which is added to `facts` likewise."""
        return {model.name: model.answer(features, facts, explain) for model in self._uplifts}


class _Model(Generic[ScorerT]):
    def __init__(self, name: str, version: int, scorer: ScorerT) -> None:
        self.name, self.version = name, version
        self.scorer: ScorerT = scorer
        self._score_fact, self._segment_fact = fold(f"score.{name}"), fold(f"segment.{name}")
        self._folded = [fold(feature) for feature in scorer.features]
        renamed = set(scorer.schema.renamed.values())
        self._derived = [
            place
            for place, feature in enumerate(scorer.schema.features)
            if feature.between or scorer.features[place] in renamed
        ]

    def _add_derived(self, values: list[Value], facts: dict[str, object]) -> None:
        for place in self._derived:
            if values[place] is not None:
                facts[self._folded[place]] = values[place]

    def _reasons(
        self, features: Mapping[str, Value], values: list[Value], contributions: list[float], explain: bool
    ) -> list[Reason]:
        weights = list(map(abs, contributions))
        heaviest = sorted(range(len(weights)), key=weights.__getitem__, reverse=True)
        return [
            {
                "feature": self.scorer.features[place],
                "value": _as_shown(features.get(self._folded[place]), values[place]),
                "contribution": contributions[place],
            }
            for place in (heaviest if explain else heaviest[:TOP_REASONS])
        ]


class _PropensityModel(_Model["propensity.Scorer"]):
    def answer(self, features: Mapping[str, Value], facts: dict[str, object], explain: bool) -> Propensity:
        score, segment, base, contributions, values = _leniently(self.scorer.explain, features)
        facts[self._score_fact], facts[self._segment_fact] = None if segment is None else score, segment
        self._add_derived(values, facts)
        reasons = self._reasons(features, values, contributions, explain)
        answer: Propensity = {
            "version": self.version,
            "score": score,
            "segment": segment,
            "missing_features": self.scorer.missing_features(values),
            "reasons": reasons,
        }
        if explain:
            answer["shap_base"] = base
        return answer


class _UpliftModel(_Model["uplift.Scorer"]):
    def __init__(self, name: str, version: int, scorer: uplift.Scorer) -> None:
        super().__init__(name, version, scorer)
        self._best_arm_fact, *self._effect_facts = map(
            fold, uplift_facts(name, [arm.name for arm in scorer.manifest.arms])
        )

    def answer(self, features: Mapping[str, Value], facts: dict[str, object], explain: bool) -> Uplift:
        best_arm, effects, segment, contributions, values = _leniently(self.scorer.explain, features)
        facts[self._best_arm_fact], facts[self._segment_fact] = best_arm, segment
        facts.update(zip(self._effect_facts, effects.values(), strict=True))
        self._add_derived(values, facts)
        reasons = self._reasons(features, values, contributions, explain)
        return {
            "version": self.version,
            "best_arm": best_arm,
            "effects": effects,
            "segment": segment,
            "reasons": reasons,
        }


def _leniently(explain: Callable[[Mapping[str, Value]], Row], features: Mapping[str, Value]) -> Row:
    """A value that entered the session before this version went live, and does not suit it, counts as missing."""
    while True:
        try:
            return explain(features)
        except BadInput as error:
            if error.field not in features:
                raise
            features = {name: value for name, value in features.items() if name != error.field}


def _as_shown(sent: Value, normalised: Value) -> Value:
    """The page's own spelling, except that a number which came as text goes back as a number."""
    if sent is None or normalised is None or (isinstance(sent, str) and not isinstance(normalised, str)):
        return normalised
    return normalised if isinstance(normalised, float) and normalised != sent else sent
