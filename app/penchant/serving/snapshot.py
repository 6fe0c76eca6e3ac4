"""Everything that a decision is made from, apart from the visitor. It is immutable, and swapped whole."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from penchant.domain.decisions import FACT_PREFIXES
from penchant.domain.experiments import Experiment, Metric
from penchant.domain.filters import OF_PAGE
from penchant.domain.keys import StoredKey
from penchant.domain.kinds import KINDS
from penchant.domain.placements import Audience, FrequencyCap, OfferRules, Placement, pick_name
from penchant.domain.versions import Version
from penchant.serving.best_sellers import LiveBestSellers
from penchant.serving.profiles import Sources
from penchant.serving.scoring import Propensities
from penchant_models.audiences.matcher import Matcher
from penchant_models.audiences.rule import Rule
from penchant_models.config import Strict
from penchant_models.experiments.policy import Facts, Policy
from penchant_models.offers import OfferSource
from penchant_models.values import fold

if TYPE_CHECKING:
    from penchant_models import uplift
    from penchant_models.propensity.scorer import Scorer


class Configuration(Strict):
    """The site at one revision, as it is read from the database and copied to Redis."""

    revision: int
    imports: int = 0
    """How many imports of customers or orders there have been. A profile from before the last is read again."""
    client_code: str = ""
    """Salts the hash of every holdback."""
    versions: tuple[Version, ...] = ()
    audiences: tuple[Audience, ...] = ()
    placements: tuple[Placement, ...] = ()
    experiments: tuple[Experiment, ...] = ()
    keys: tuple[StoredKey, ...] = ()


@dataclass(frozen=True, slots=True)
class LiveModel:
    version: Version
    tag: str
    scorer: object


@dataclass(frozen=True, slots=True)
class LivePlacement:
    placement: Placement
    experiments: tuple[Experiment, ...]
    """The experiment that enrols visitors here, if any does. There is never more than one."""
    caps: tuple[FrequencyCap, ...]
    """The caps of its experiences and of its experiments' arms. If there is one, all its offers are counted."""
    offer_rules: tuple[OfferRules, ...]
    policies: Mapping[str, Policy] = field(default_factory=dict)
    """The personal policies that have been shipped here, by experiment."""

    def picks(self, facts: Facts) -> list[str]:
        return [pick_name(experiment, policy.best_arm(facts)) for experiment, policy in self.policies.items()]


def tag_of(version: Version) -> str:
    """Names a version in Redis. The id alone would be met again after the database is replaced."""
    return f"{version.id}-{version.trained_at.timestamp():.0f}"


class Snapshot:
    def __init__(self, configuration: Configuration, models: Iterable[LiveModel]) -> None:
        self.configuration = configuration
        self.models = {model.version.name: model for model in sorted(models, key=_best_first)}
        self.versions = {name: model.version.version for name, model in self.models.items()}
        self.keys = {digest: key for key in configuration.keys for digest in (*key.replaced, key.hash)}
        self.origins = frozenset(origin for key in configuration.keys for origin in key.origin)
        self.placements = {one.name: _live(one, configuration.experiments) for one in configuration.placements}

        measured = (Metric.named(name) for experiment in configuration.experiments for name in experiment.metrics)
        self.counts_displays = any(metric.event_type == "display" for metric in measured)

        self.propensity_scorers = {name: cast("Scorer", m.scorer) for name, m in self._of_kind("propensity").items()}
        self.propensities = Propensities(
            {name: (self.versions[name], scorer) for name, scorer in self.propensity_scorers.items()},
            {
                name: (self.versions[name], cast("uplift.Scorer", m.scorer))
                for name, m in self._of_kind("uplift").items()
            },
        )
        self.offer_sources: dict[str, OfferSource] = {
            name: model.scorer for name, model in self.models.items() if isinstance(model.scorer, OfferSource)
        }
        named = (getattr(source, "item_names", {}) for source in reversed(self.offer_sources.values()))
        self.item_names: dict[str, str] = {item: name for names in named for item, name in names.items()}
        """What the orders that the sources learned from call their items, by folded id."""
        self.live_best_sellers: dict[str, LiveBestSellers] = {}
        """By model, its best-sellers as live sales have moved them. The watcher replaces these within a snapshot."""
        self.value_bin_tags = {name: model.tag for name, model in self._of_kind("clv").items()}
        columns = {
            model.tag: (column, model.version.id)
            for model in self.models.values()
            if (column := KINDS[model.version.kind].profile)
        }
        files = {m.tag: m.version.id for m in self.models.values() if KINDS[m.version.kind].learns_from_orders}
        self.profile_sources = Sources(columns, files, configuration.imports)

        self.rules = {audience.name: _with_folded_names(audience.rule) for audience in configuration.audiences}
        self.matcher = Matcher(self.rules)
        self.private_audiences = frozenset(
            name for name, rule in self.rules.items() if any(fact.startswith("customer.") for fact in rule.features)
        )
        self.drawing = {one.placement: one for one in configuration.experiments if one.draws}
        """By placement, the experiments that must remember each visitor's arm."""
        personal = [one for one in self.drawing.values() if one.allocation == "personal"]
        filters = (rules.filter for live in self.placements.values() for rules in live.offer_rules if rules.filter)
        self.tested = frozenset(
            [name for rule in self.rules.values() for name in rule.features]
            + [name for one in filters for name in one.references if not name.startswith(OF_PAGE)]
            + [fold(experiment.covariate) for experiment in configuration.experiments if experiment.covariate]
            + [name for live in self.placements.values() for policy in live.policies.values() for name in policy.reads]
            + [name for one in personal if one.learned and one.learned.policy for name in one.learned.policy.reads]
        )
        """The features and facts that some rule or experiment reads."""
        self.tested_groups = frozenset(name.partition(".")[0] for name in self.tested)
        if personal:
            self.tested_groups |= {"cart", "customer"}
        self.known_features = self.tested.union(
            *(getattr(model.scorer, "inputs", ()) for model in self.models.values())
        )
        self.trait_features = frozenset(name for name in self.known_features if not name.startswith(FACT_PREFIXES))
        """The features for which a customer's trait of the same name can stand in."""
        self.event_counters = sorted(name for name in self.known_features if name.startswith("session.events."))
        """The counters that a model or rule reads. Before the first such event they are 0, not missing."""

    def _of_kind(self, kind: str) -> Mapping[str, LiveModel]:
        return {name: model for name, model in self.models.items() if model.version.kind == kind}


def _best_first(model: LiveModel) -> tuple[int, int, str]:
    return list(KINDS).index(model.version.kind), *model.version.rank


def _live(placement: Placement, experiments: Iterable[Experiment]) -> LivePlacement:
    own = tuple(experiment for experiment in experiments if experiment.placement == placement.name)
    experiences = [*placement.experiences, *(experience for experiment in own for experience in experiment.frozen)]
    policies = {pick.experiment: pick.policy for experience in experiences for pick in experience.picks}
    rules: list[OfferRules | None] = [experience.offers for experience in experiences]
    rules += [arm.offers for experiment in own for arm in experiment.arms]
    given = tuple(filter(None, rules))
    return LivePlacement(placement, own, tuple(offers.cap for offers in given if offers.cap), given, policies)


def _with_folded_names(rule: Rule) -> Rule:
    """Sessions hold features under folded names, so that `Route` and `route` are one."""
    return Rule.of(
        *([test.model_copy(update={"feature": fold(test.feature)}) for test in clause.all] for clause in rule.any)
    )
