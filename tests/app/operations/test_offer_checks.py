"""What a placement is refused for, and the fix that is proposed."""

import random
from itertools import product

import pytest

from penchant.domain.experiments import Design
from penchant.operations.experiments import lifecycle
from penchant_models.audiences.implication import implies
from penchant_models.audiences.rule import Condition, Rule
from penchant_models.errors import BadInput
from tests.shop import Shop, audience


def test_a_pinned_item_or_an_attribute_that_the_catalogue_lacks_is_refused_with_the_likely_one(installation):
    shop = Shop(installation)
    shop.items(postage={"hidden": True})
    shop.slot(pinned=["from-before"])
    shop.items(**{"22697": {"name": "Green teacup", "attributes": {"brand": "Clay"}}, "hotel": {}})
    for typed, fix in ("hotle", "mean 'hotel'"), ("green teacup", r"mean '22697' \(Green teacup"), ("xyz", "Add it"):
        with pytest.raises(BadInput, match=fix):
            shop.slot(pinned=["HOTEL", typed])
    with pytest.raises(BadInput, match=r"no attribute 'brnad'.*brand"):
        shop.slot(filter=audience("", "brand", "in", "$viewing.brnad")["rule"])
    shop.slot(pinned=["HOTEL", "from-before"], filter=audience("", "brand", "in", "$brand")["rule"])
    arms = [{"name": "control"}, {"name": "new", "offers": {"pinned": ["hotle"]}}]
    with pytest.raises(BadInput, match="mean 'hotel'"):
        lifecycle.save(installation, Design.model_validate({"name": "test", "placement": "slot", "arms": arms}))


def test_an_experience_that_no_one_could_get_is_refused(installation):
    audiences = [audience("week", "stay", ">=", 7), audience("month", "Stay", ">", 29)]

    def save(*names):
        experiences = [{"name": f"{name}-{place}", "audience": name} for place, name in enumerate(names)]
        Shop(installation).site(audiences, [{"name": "hero", "experiences": [*experiences, {"name": "usual"}]}])

    with pytest.raises(BadInput, match=r"'week-1' can never be shown.* another audience"):
        save("week", "week")
    with pytest.raises(BadInput, match="Move it above 'week-0'"):
        save("week", "month")
    save("month", "week")


def test_a_rule_is_said_to_imply_another_only_if_it_does():
    draw, values, found = random.Random(3), [None, 0, 1, 1.5, 2, 3, "x", [1, 2], []], 0
    tests = [*product(["<", "<=", ">", ">="], [1, 2]), *product(["in", "not_in"], [[1], [2], [1, 2]])]
    conditions = [Condition(feature=name, op=op, value=value) for name in "ab" for op, value in tests]
    for _ in range(2000):
        narrow, wide = (Rule.of(*(draw.sample(conditions, size) for _ in range(3 - size))) for size in (2, 1))
        if implies(narrow, wide):
            found += 1
            visitors = ({"a": a, "b": b} for a, b in product(values, values))
            assert all(wide.matches(visitor) for visitor in visitors if narrow.matches(visitor))
    assert found > 200
