"""Which propensity models can measure an audience."""

from penchant.domain.kinds import PROPENSITY
from penchant.domain.placements import Audience
from penchant.operations import models
from penchant.operations.installation import Installation
from penchant_models.values import fold


def testable(installation: Installation, model: str) -> list[str]:
    """What a rule may test in the model's rows."""
    features = models.stored(installation, model).of(PROPENSITY).report.features
    return [*(feature.name for feature in features if feature.kind != "date"), f"score.{model}", f"segment.{model}"]


def models_for(installation: Installation, audience: Audience) -> list[str]:
    """The models whose rows hold all that the audience's rule tests, the likeliest to be its own first."""
    tested = set(map(fold, audience.rule.features))
    names = sorted({version.name for version in models.versions(installation) if version.kind == "propensity"})
    able = [name for name in names if tested <= set(map(fold, testable(installation, name)))]
    return sorted(able, key=lambda name: (name != audience.model, not audience.name.startswith(name), -len(name)))
