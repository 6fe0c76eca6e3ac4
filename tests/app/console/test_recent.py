"""The first page's figures and a rule's reach on recent decisions, against a planted journal."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from scipy.stats import ttest_ind

from penchant.domain.jobs import JobRequest
from penchant.operations import attention, customers, earnings, recent_reach
from penchant.operations.jobs import control
from penchant.storage import traits
from penchant_models.audiences.rule import Condition, Rule
from penchant_models.errors import BadInput
from tests.journals import ago, lines, write
from tests.shop import Shop, audience

EXPERIENCES = [{"name": "full", "audience": "full"}, {"name": "usual"}]


def rule(*conditions):
    return Rule.of([Condition(feature=feature, op=op, value=value) for feature, op, value in conditions])


def test_extra_revenue_is_what_served_visitors_spent_afterwards_beyond_those_held_back(installation):
    Shop(installation).site([audience("full", "cart.size", ">=", 1)], [{"name": "top", "experiences": EXPERIENCES}])
    random, at = np.random.default_rng(0), ago(days=3)
    held = np.arange(200) % 2 == 0
    spent = (random.random(200) < np.where(held, 0.2, 0.5)) * random.integers(10, 90, 200)
    people = [{"visitor_id": f"v{n}", "session_id": f"s{n}", "placement": "top"} for n in range(200)]
    decisions = [one | {"at": at, "holdback": bool(is_held)} for one, is_held in zip(people, held, strict=True)]
    returning = [one | {"session_id": f"again{one['session_id']}", "at": ago(days=2)} for one in decisions[:50]]
    orders = [{"visitor_id": f"v{n}", "at": ago(days=1), "value": float(spent[n])} for n in np.flatnonzero(spent)]
    before_it_was_seen = {"visitor_id": "v1", "at": ago(days=4), "value": 5000.0}
    write(installation, decisions + returning, [*orders, before_it_was_seen])

    [earned] = earnings.earnings(installation).placements
    assert (earned.served.visitors, earned.served.revenue) == (100, spent[~held].sum())
    assert (earned.held_back.visitors, earned.held_back.revenue) == (100, spent[held].sum())
    welch = ttest_ind(spent[~held], spent[held], equal_var=False).confidence_interval()
    assert (earned.extra.low, earned.extra.high) == pytest.approx((100 * welch.low, 100 * welch.high))


def test_a_rule_is_measured_on_carts_bins_traits_and_outside_audiences(installation):
    shop, at = Shop(installation), ago(hours=5)
    shop.items(tea={"price": 4, "category": "Drinks"}, pot={"price": 30})
    shop.value_bins({f"c{n}": "high" if n < 10 else "low" for n in range(40)})
    with installation.database.write() as connection:
        facts = {f"c{n}": {"traits.tier": "gold" if n < 25 else "blue", "traits.mail": f"{n}@x"} for n in range(40)}
        facts["c3"]["audiences.lapsing"] = True
        traits.hold(connection, facts, at)
        traits.put(connection, {c: {k: traits.Trait(v, at) for k, v in own.items()} for c, own in facts.items()})
    visits = [{"session_id": f"s{n}", "customer_id": f"c{n}" if n < 40 else None, "at": at} for n in range(100)]
    carts = [one | {"cart": ["tea", "pot"], "at": at + timedelta(minutes=5)} for one in visits[:20]]
    orders = [one | {"at": at + timedelta(minutes=9), "items": lines("tea")} for one in visits[15:25]]
    write(installation, visits + carts, orders)

    def matched(*conditions):
        return recent_reach.measure(installation, rule(*conditions)).matched

    full = recent_reach.measure(installation, rule(("cart.value", ">", 30), ("cart.categories", "in", ["drinks"])))
    assert (full.decisions, full.sessions, full.matched) == (120, 100, 20)
    assert (full.reach.value, full.rate.value, full.usual_rate.value) == (0.2, 0.25, 0.1)
    assert matched(("customer.value_bin", "in", ["high"])) == 10
    assert matched(("customer.traits.Tier", "in", ["Gold"]), ("cart.size", "<", 1)) == 25
    assert matched(("customer.audiences", "in", ["lapsing"])) == 1
    assert matched(("customer.purchased", "in", ["tea"])) == 0, "they bought it only afterwards"
    with pytest.raises(BadInput, match="no value bin 'hihg'"):
        matched(("customer.value_bin", "in", ["hihg"]))
    assert dict(customers.vocabulary(installation)) == {
        "traits": {"mail": [], "tier": ["gold"]},
        "audiences": ["lapsing"],
    }


def test_a_model_that_came_after_the_visits_still_scores_them(installation):
    stays = [{"session_id": f"s{n}", "at": ago(hours=1), "features": {"stay": 25 if n < 3 else 2}} for n in range(10)]
    write(installation, stays)
    Shop(installation).propensity()
    assert recent_reach.measure(installation, rule(("score.bags", ">", 0.5), ("cart.size", "<", 1))).matched == 3


def test_a_job_that_no_worker_takes_up_is_a_trouble(installation):
    job = control.start(installation, JobRequest(kind="baskets", data="journal"))
    assert attention.troubles(installation).unclaimed == []
    assert attention.troubles(replace(installation, now=lambda: ago(hours=-1))).unclaimed == [job]
