"""Small real models, fitted once, and a quick way to make them live on a test's installation."""

from functools import cache

import numpy as np
import polars as pl

from penchant.domain.catalogue import Item
from penchant.domain.placements import Site
from penchant.domain.versions import Gate
from penchant.operations import items, site
from penchant.storage import models
from penchant.storage.lifetime import customer_values

# Tea leads to cups, pots, jam and milk, in that order, and a test to vitamins. The best-sellers after tea are b0, b1...
BASKETS = [
    *[["tea", "cup", "pot", "jam", "milk"][:size] for size in (2, 3, 4, 5, 5, 5) for _ in range(20)],
    *[["test", "vitamins"]] * 20,
    *[[f"b{number}"] for number in range(8) for _ in range(58 - number)],
]


@cache
def basket_scorer():
    from penchant_models.baskets.config import BasketsConfig
    from penchant_models.baskets.fit import fit

    return fit(BASKETS, BasketsConfig(min_support=0.02, min_confidence=0.3, max_length=2)).scorer


@cache
def propensity_scorer(outcome):
    """Long stays take a `bag`; parties take a `seat`. Its features are stay, Party, channel, trip_days and views."""
    from penchant_models.propensity.config import PropensityConfig
    from penchant_models.propensity.fit import fit

    random, rows = np.random.default_rng(0), 3000
    stay, party, days = random.integers(1, 30, rows), random.integers(1, 6, rows), random.integers(1, 20, rows)
    leaves = np.datetime64("2027-01-01") + random.integers(0, 300, rows)
    bookings = {"stay": stay, "Party": party, "channel": random.choice(["Web", "App"], rows)}
    bookings |= {"leaves": leaves, "returns": leaves + days, "views": random.integers(0, 9, rows)}
    bookings[outcome] = random.random(rows) < np.where(stay > 14 if outcome == "bag" else party > 2, 0.7, 0.2)
    span, counted = {"trip_days": "leaves,returns"}, {"views": "session.events.view"}
    config = PropensityConfig(target=outcome, offer=outcome, days=span, rename=counted, segments=2, depth=2)
    return fit(pl.DataFrame(bookings), config).scorer


def audience(name, feature, op, value):
    return {"name": name, "rule": {"any": [{"all": [{"feature": feature, "op": op, "value": value}]}]}}


def arm_for(experiment, visitor_id):
    """The arm in which a member of the audience is enrolled, if in any."""
    assignment = experiment.enrol(visitor_id)
    return assignment.arm if assignment else None


class Shop:
    """`after` is called after each change."""

    def __init__(self, installation, after=lambda: None):
        self.installation, self._after = installation, after

    def publish(self, name, kind, scorer=b"", fill=None):
        with self.installation.change("train", name) as connection:
            draft = models.add_draft(connection, name, Gate(passed=True, reason=""), self.installation.now())
            models.add_piece(connection, draft, "scorer", 0, scorer)
            if fill:
                fill(connection, draft)
            models.point_at(connection, models.number_draft(connection, draft, name, kind), None)
        self._after()

    def propensity(self, name="bags", outcome="bag"):
        self.publish(name, "propensity", propensity_scorer(outcome).save().to_bytes())

    def baskets(self):
        self.publish("baskets", "baskets", basket_scorer().save().to_bytes())

    def value_bins(self, bins, name="clv"):
        def fill(connection, version_id):
            zeros = {column.name: 0 for column in customer_values.columns if not column.nullable}
            rows = [zeros | {"version_id": version_id, "customer_id": c, "value_bin": b} for c, b in bins.items()]
            connection.execute(customer_values.insert(), rows)

        self.publish(name, "clv", fill=fill)

    def items(self, **fields_by_item):
        items.merge(self.installation, [Item(item=item, **fields) for item, fields in fields_by_item.items()])
        self._after()

    def site(self, audiences=(), placements=()):
        """No list is shuffled unless a placement says so, since most tests make up their visitors' ids at random."""
        placements = [{"explore": 0, **placement} for placement in placements]
        site.apply(self.installation, Site.model_validate({"audiences": audiences, "placements": placements}))
        self._after()

    def slot(self, **offer_rules):
        """The placement `slot`, whose one experience has these offers."""
        self.site(placements=[{"name": "slot", "experiences": [{"name": "usual", "offers": offer_rules}]}])
