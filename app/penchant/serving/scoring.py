"""Asks every live propensity model about one visitor."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, cast

from penchant.domain.decisions import Propensity, Reason
from penchant_models.errors import BadInput
from penchant_models.values import Value, fold

if TYPE_CHECKING:
    from penchant_models.propensity.scorer import ScoredRow, Scorer

TOP_REASONS = 3


class Propensities:
    def __init__(self, models: Iterable[tuple[str, int, object]]) -> None:
        self._models = [_Model(name, version, cast("Scorer", scorer)) for name, version, scorer in models]
        self.items = {model.name: model.scorer.offer for model in self._models if model.scorer.offer}
        """The item that each model offers, for those that were trained with one."""
        kinds = [(fold(name), kind) for model in self._models for name, kind in model.scorer.schema.inputs().items()]
        self._fit_for_text = {name for name, _ in kinds} - {name for name, kind in kinds if kind != "category"}
        self._fit_for_numbers = {name for name, _ in kinds} - {name for name, kind in kinds if kind == "date"}

    def check(self, features: Mapping[str, Value], field: str = "features") -> None:
        """Refuses a value of the wrong type, before it can get into a session."""
        texts, numbers = self._fit_for_text, self._fit_for_numbers
        doubtful = {
            name: value for name, value in features.items() if name not in (texts if type(value) is str else numbers)
        }
        try:
            for model in self._models if doubtful else ():
                model.scorer.values(doubtful)
        except BadInput as error:
            raise BadInput(str(error), f"{field}.{error.field}") from None

    def score(self, features: Mapping[str, Value], facts: dict[str, object], *, explain: bool) -> dict[str, Propensity]:
        """Each model's answer. Its score, segment and derived features are also added to `facts`."""
        return {model.name: model.answer(features, facts, explain) for model in self._models}


class _Model:
    def __init__(self, name: str, version: int, scorer: Scorer) -> None:
        self.name, self.version, self.scorer = name, version, scorer
        self._score_fact, self._segment_fact = fold(f"score.{name}"), fold(f"segment.{name}")
        self._folded = [fold(feature) for feature in scorer.features]
        renamed = set(scorer.schema.renamed.values())
        self._derived = [
            place
            for place, feature in enumerate(scorer.schema.features)
            if feature.between or scorer.features[place] in renamed
        ]

    def answer(self, features: Mapping[str, Value], facts: dict[str, object], explain: bool) -> Propensity:
        score, segment, base, contributions, values = self._explain(features)
        facts[self._score_fact], facts[self._segment_fact] = score, segment
        for place in self._derived:
            if values[place] is not None:
                facts[self._folded[place]] = values[place]
        weights = list(map(abs, contributions))
        heaviest = sorted(range(len(weights)), key=weights.__getitem__, reverse=True)
        reasons: list[Reason] = [
            {
                "feature": self.scorer.features[place],
                "value": _as_shown(features.get(self._folded[place]), values[place]),
                "contribution": contributions[place],
            }
            for place in (heaviest if explain else heaviest[:TOP_REASONS])
        ]
        answer: Propensity = {"version": self.version, "score": score, "segment": segment, "reasons": reasons}
        if explain:
            answer["shap_base"] = base
        return answer

    def _explain(self, features: Mapping[str, Value]) -> ScoredRow:
        """A value that entered the session before this version went live, and does not suit it, counts as missing."""
        while True:
            try:
                return self.scorer.explain(features)
            except BadInput as error:
                if error.field not in features:
                    raise
                features = {name: value for name, value in features.items() if name != error.field}


def _as_shown(sent: Value, normalised: Value) -> Value:
    """The page's own spelling, except that a number which came as text goes back as a number."""
    if sent is None or normalised is None or (isinstance(sent, str) and not isinstance(normalised, str)):
        return normalised
    return normalised if isinstance(normalised, float) and normalised != sent else sent
