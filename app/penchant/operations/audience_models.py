"""Which propensity models can measure an audience."""

from penchant.domain.kinds import PROPENSITY
from penchant.domain.placements import Audience
from penchant.operations import models
from penchant.operations.installation import Installation
from penchant_models.audiences.rule import Rule
from penchant_models.values import fold


def own_features(installation: Installation, model: str) -> list[str]:
    features = models.stored(installation, model).of(PROPENSITY).report.features
    return [feature.name for feature in features if feature.kind != "date"]


def can_measure(installation: Installation, model: str, rule: Rule) -> bool:
    """Whether the model's rows hold all that the rule tests."""
    held = [*own_features(installation, model), f"score.{model}", f"segment.{model}"]
    return set(map(fold, rule.features)) <= set(map(fold, held))


def models_for(installation: Installation, audience: Audience) -> list[str]:
    """The models whose rows hold all that the audience's rule tests, the likeliest to be its own first."""
    names = sorted({version.name for version in models.versions(installation) if version.kind == "propensity"})
    able = [name for name in names if can_measure(installation, name, audience.rule)]
    return sorted(able, key=lambda name: (name != audience.model, not audience.name.startswith(name), -len(name)))
