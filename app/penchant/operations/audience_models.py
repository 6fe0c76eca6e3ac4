"""The models whose features an audience tests."""

from functools import partial

from penchant.domain.kinds import PROPENSITY, UPLIFT
from penchant.domain.placements import Audience
from penchant.operations import models
from penchant.operations.installation import Installation
from penchant_models.audiences.rule import Rule
from penchant_models.propensity.features import Schema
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
    return sorted(able, key=partial(_distance, audience))


def schema_for(installation: Installation, audience: Audience) -> Schema | None:
    """The schema of the propensity or uplift model that knows most of the rule's features, if any knows one."""
    tested, kinds = set(map(fold, audience.rule.features)), (PROPENSITY.name, UPLIFT.name)
    names = {version.name for version in models.versions(installation) if version.kind in kinds}
    best, most = None, 0
    for name in sorted(names, key=partial(_distance, audience)):
        model = models.stored(installation, name)
        schema = (model.of(UPLIFT) if model.kind is UPLIFT else model.of(PROPENSITY)).scorer.schema
        if (known := len(tested.intersection(map(fold, schema.names)))) > most:
            best, most = schema, known
        if most == len(tested):
            break
    return best


def _distance(audience: Audience, model: str) -> tuple[bool, bool, int, str]:
    """Sorts the model that is likeliest to be the audience's own first."""
    return model != audience.model, not audience.name.startswith(model), -len(model), model
