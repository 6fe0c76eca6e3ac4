"""What the audience builder's conditions can test, in the groups in which it offers them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from penchant.domain.decisions import uplift_facts
from penchant.domain.kinds import UPLIFT
from penchant.operations import customers, models, preview, segments
from penchant.operations.audience_models import own_features
from penchant.operations.installation import Installation
from penchant.operations.known_items import KnownItems, unknown_values
from penchant_models.audiences.rule import Condition, Operator, Rule
from penchant_models.lifetime.report import BINS
from penchant_models.values import fold

_FLAG = ("true", "false")


class Fact(NamedTuple):
    name: str
    label: str
    op: Operator = ">="
    """The test that a new condition starts with."""
    values: Sequence[str] = ()
    """The values to offer."""
    source: str = ""
    """In place of those, the layout's list that asks the server: `items` or `categories`."""


_CART = [
    Fact("cart.items", "An item in the cart", "in", source="items"),
    Fact("cart.categories", "A category in the cart", "in", source="categories"),
    Fact("cart.size", "Items in the cart"),
    Fact("cart.value", "The cart's value"),
]
_PURCHASED = Fact("customer.purchased", "An item bought before", "in", source="items")
_SESSION = [
    Fact("session.decisions", "Decisions so far"),
    Fact("session.events.click", "Clicks so far"),
    Fact("session.viewing", "The item being viewed", "in", source="items"),
    Fact("session.views", "An item viewed", "in", source="items"),
]
_SOURCES = {fact.name: fact.source for fact in (*_CART, *_SESSION, _PURCHASED)}
_MOST_CHECKED = 20


def fact_groups(admin: Installation, model: str | None, rule: Rule | None) -> dict[str, list[Fact]]:
    """The chosen model's features come first. Whatever `rule` tests is there too, as the rule spells it."""
    known, inputs = customers.vocabulary(admin), [each for each in preview.inputs(admin) if each.kind != "date"]
    by_name = {fold(each.name): _feature(each) for each in inputs}
    own = own_features(admin, model) if model else []
    groups = {
        f"Features of {model}": [by_name.pop(fold(name), Fact(name, name)) for name in own],
        "Cart": _CART,
        "Customer": list(_customer(admin, known.audiences)),
        "Traits": [Fact(f"customer.traits.{name}", name, "in", values) for name, values in known.traits.items()],
        "Scores and segments": list(_scores(admin, model)),
        "Session": _SESSION,
        "Other features": list(by_name.values()),
    }
    listed = {fact.name for facts in groups.values() for fact in facts}
    groups["Other features"] += [Fact(name, name) for name in (rule.features if rule else ()) if name not in listed]
    return {title: facts for title, facts in groups.items() if facts}


def with_item_ids(known: KnownItems, rule: Rule) -> Rule:
    """The rule with its id in place of each item that was typed by name, since pages send ids."""

    def resolved(test: Condition) -> Condition:
        if _SOURCES.get(fold(test.feature)) != "items":
            return test
        typed = _checked_values(test)
        meant = {text: item for text, item in zip(typed, known.resolve(typed)[0], strict=True) if text != item}
        listed = tuple(meant.get(str(member), member) for member in test.listed)
        return Condition(feature=test.feature, op=test.op, value=listed) if meant else test

    return Rule.of(*(map(resolved, clause.all) for clause in rule.any))


def doubts(known: KnownItems, rule: Rule) -> list[str]:
    """A note on each listed value that nothing knows, since it may be misspelt."""
    levels, notes = known.levels(), list[str]()
    for test in rule.conditions:
        typed, feature = _checked_values(test), fold(test.feature)
        if _SOURCES.get(feature) == "items":
            notes += known.resolve(typed)[1]
        elif _SOURCES.get(feature) == "categories":
            notes += unknown_values("category", typed, known.categories())
        elif feature in levels:
            notes += unknown_values(f"value of {test.feature}", typed, levels[feature])
    return list(dict.fromkeys(notes))


def _checked_values(test: Condition) -> list[str]:
    return [str(member) for member in test.listed[:_MOST_CHECKED]]


def _feature(each: preview.Input) -> Fact:
    if each.kind == "number":
        return Fact(each.name, each.name)
    return Fact(each.name, each.name, "in", _FLAG if each.kind == "flag" else each.levels)


def _customer(admin: Installation, audiences: list[str]) -> Iterator[Fact]:
    yield Fact("customer.value_bin", "Value bin", "in", BINS)
    for name in models.live_names(admin, "clv")[1:]:
        yield Fact(f"customer.value_bin.{name}", f"Value bin by {name}", "in", BINS)
    yield Fact("customer.audiences", "Outside audience", "in", audiences)
    yield Fact("customer.known", "Is signed in", "in", _FLAG)
    yield _PURCHASED
    yield Fact("customer.days_since_purchase", "Days since a purchase")


def _scores(admin: Installation, model: str | None) -> Iterator[Fact]:
    for name in dict.fromkeys(filter(None, [model, *models.live_names(admin, "propensity")])):
        yield Fact(f"score.{name}", f"Score of {name} (0 to 1)")
        yield Fact(
            f"segment.{name}", f"Segment of {name}", "in", [each.name for each in segments.of_model(admin, name)]
        )
    for name in models.live_names(admin, "uplift"):
        control, *arms = (arm.name for arm in models.stored(admin, name).of(UPLIFT).report.arms)
        best, *effects = uplift_facts(name, arms)
        yield Fact(best, f"Best arm by {name}", "in", [control, *arms])
        yield from (Fact(fact, f"Effect of {arm} by {name}") for fact, arm in zip(effects, arms, strict=True))
