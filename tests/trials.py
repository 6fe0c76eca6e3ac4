"""A simulated A/B test with planted effects."""

from functools import cache

import numpy as np
import polars as pl


@cache
def trial(rows=4000, seed=0, shares=(0.5, 0.5)):
    """The pitch wins over long stays (+0.3) and puts off business trips (−0.2). A third arm, the gift, adds 0.1."""
    rng = np.random.default_rng(seed)
    stay, business = rng.integers(1, 15, rows), rng.random(rows) < 0.3
    arm = rng.choice(["none", "pitch", "gift"][: len(shares)], rows, p=shares)
    effect = np.where(business, -0.2, 0.3 * (stay >= 8))
    chance = 0.2 + 0.2 * business + (arm == "pitch") * effect + (arm == "gift") * 0.1
    return pl.DataFrame(
        {
            "stay": stay,
            "purpose": np.where(business, "business", "leisure"),
            "noise": rng.normal(size=rows).round(2),
            "arm": arm,
            "bought": rng.random(rows) < chance,
        }
    )


PEOPLE = pl.DataFrame({"stay": [12, 3, 12], "purpose": ["leisure", "leisure", "business"], "noise": 0.0})
PITCH_EFFECTS = [0.3, 0.0, -0.2]
