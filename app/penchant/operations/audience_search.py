"""Finding an audience by reach, and measuring any rule, on the rows kept with a propensity or uplift model."""

from typing import TYPE_CHECKING

from pydantic import Field

from penchant.domain.errors import Conflict
from penchant.domain.kinds import PROPENSITY, UPLIFT
from penchant.domain.names import Name, with_suffix
from penchant.domain.placements import Audience
from penchant.operations import models, site
from penchant.operations.installation import Installation
from penchant.operations.uses import Uses
from penchant.training.stored import Stored
from penchant_models.audiences.config import SearchConfig
from penchant_models.audiences.report import AudienceReport
from penchant_models.audiences.rule import Rule
from penchant_models.errors import BadInput, Option
from penchant_models.uplift.report import RuleReport
from penchant_models.values import fold

if TYPE_CHECKING:
    from penchant_models.audiences.labelled import Labelled


class FindOptions(SearchConfig):
    arm: str | None = Field(None, title="ARM")
    """For an uplift model, the arm that the audience is to get. Without a reach, its rule is the one that pays best."""
    name: Name | None = Field(None, title="NAME")
    """The audience's name. By default the model's and the reach, as in bags-top-10."""
    save: bool = True
    """Keep the audience, or only show it."""
    replace: bool = False
    """Change the rule of an audience of that name even though a placement uses it."""


class Measured(AudienceReport):
    model: str
    version: int


class Found(Measured):
    name: str
    saved: bool


class FoundForArm(RuleReport):
    model: str
    version: int
    name: str
    saved: bool
    notes: tuple[str, ...] = ()


def find(
    installation: Installation, model: str, options: FindOptions, version: int | None = None
) -> Found | FoundForArm:
    stored = models.stored(installation, model, version)
    model, version = stored.version.name, stored.version.version
    share = f"{options.reach * 100:.4g}"
    suffix, description = f"-top-{share}", f"The best {share}% of visitors by {model} version {version}."
    report: AudienceReport | RuleReport
    if stored.kind is UPLIFT:
        from penchant_models.uplift import config, evidence, rules

        reach = options.reach if "reach" in options.model_fields_set else None
        known = evidence.Evidence.of(stored.rows("evidence"))
        report = rules.find(known, options, reach, options.arm).report
        slug = config.slugs(known.arms)[known.arms.index(report.arm)]
        suffix = f"-{slug}" * bool(options.arm) + (suffix if reach else "-best")
        description = f"Those on whom {report.arm} earns most, by {model} version {version}."
    elif options.arm is not None:
        raise BadInput(f"{Option('arm')} goes with an uplift model.", "arm")
    else:
        from penchant_models.audiences import search

        report = search.find(_rows(stored.of(PROPENSITY)), options, installation.progress)
    name = options.name or with_suffix(model, suffix)
    found = {**dict(report), "model": model, "version": version, "name": name, "saved": options.save}
    if options.save:
        notes = _save(installation, Audience(name=name, rule=report.rule, description=description), options.replace)
        found["notes"] = (*found.get("notes", ()), *notes)
    return FoundForArm(**found) if isinstance(report, RuleReport) else Found(**found)


def measure(installation: Installation, model: str, rule: Rule, version: int | None = None) -> Measured:
    """The rule may test the model's features, and its score and segment as `score.MODEL` and `segment.MODEL`."""
    from penchant_models.audiences import measure

    stored = models.stored(installation, model, version).of(PROPENSITY)
    report = measure.measure(rule, _rows(stored, rule))
    return Measured(**dict(report), model=stored.version.name, version=stored.version.version)


def _rows(stored: Stored, rule: Rule | None = None) -> "Labelled":
    """With a rule, also a column for each name that it tests, spelled its way."""
    from penchant_models.propensity.testable import labelled, testable

    rows = stored.rows("sample")
    known = testable(rows, stored.version.name)
    return labelled(
        rows, *(known[fold(name)].alias(name) for name in (rule.features if rule else ()) if fold(name) in known)
    )


def _save(installation: Installation, audience: Audience, replace: bool) -> list[str]:
    with installation.database.read() as connection:
        uses = Uses.read(connection)
    old = uses.audiences.get(audience.name)
    changes = old is not None and old.rule != audience.rule
    if changes and not replace and (users := uses.users_of("audience", audience.name)):
        raise Conflict(
            f"The audience {audience.name} has another rule, and is used by {', '.join(user.name for user in users)}. "
            f"Choose another name, or change it with {Option('replace')}.",
            "name",
        )
    site.save_audience(installation, audience)
    return [f"This replaces its earlier rule: {old.rule.describe()}."] if old and changes else []
