"""Simulated visits whose chance of buying is known."""

import numpy as np
import polars as pl


def simulate(rows=3000, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    stay, lead = rng.integers(1, 30, rows), rng.exponential(40, rows).round(2)
    channel, member = rng.choice(["app", "store", "web"], rows), rng.random(rows) < 0.3
    chance = 1 / (1 + np.exp(1.5 - shift - 1.5 * (stay > 14) - 0.9 * (channel == "web") - 0.6 * member))
    return pl.DataFrame(
        {"stay": stay, "lead": lead, "channel": channel, "member": member, "bought": rng.random(rows) < chance}
    )
