"""Simulated flight bookings, in which three kinds of traveller buy more hotels, cabs and experiences than the rest."""

from dataclasses import dataclass

import numpy as np
import polars as pl

OUTCOMES = ("hotel", "cab", "experience")
ROUTES = ("LHR-JFK", "LHR-BCN", "LHR-DXB", "MAN-AGP", "MAN-DUB", "LGW-FCO", "LGW-CUN", "EDI-AMS")
CHANNELS = {"web": 0.55, "app": 0.35, "agent": 0.1}


@dataclass(frozen=True)
class Traveller:
    name: str
    test: pl.Expr
    rates: tuple[float, float, float]
    """The chance of each of `OUTCOMES`."""


_nights, _party, _notice = pl.col("trip_length"), pl.col("party_size"), pl.col("days_to_travel")
TRAVELLERS = (
    Traveller("family holiday", (_nights >= 7) & (_party >= 3), (0.60, 0.30, 0.45)),
    Traveller("last-minute trip", (_nights <= 3) & (_notice <= 10), (0.35, 0.55, 0.05)),
    Traveller("couple planning ahead", (_party == 2) & (_notice >= 60), (0.25, 0.08, 0.55)),
    Traveller("other", pl.lit(True), (0.06, 0.08, 0.05)),
)

PITCH_EFFECTS = {"couple planning ahead": 0.25, "last-minute trip": -0.2}
"""What a hotel pitch adds to the chance of a hotel. Families buy anyway."""


def simulate_visits(rows: int, random: np.random.Generator) -> pl.DataFrame:
    """What a booking page knows. The route and the channel have no effect on what is bought."""
    return pl.DataFrame(
        {
            "trip_length": np.ceil(random.lognormal(1.5, 0.85, rows)).clip(1, 45).astype(int),
            "party_size": random.choice([1, 2, 3, 4, 5], rows, p=[0.33, 0.32, 0.13, 0.15, 0.07]),
            "days_to_travel": np.floor(random.lognormal(3.3, 1.3, rows)).clip(0, 330).astype(int),
            "channel": random.choice(list(CHANNELS), rows, p=list(CHANNELS.values())),
            "route": random.choice(ROUTES, rows),
        }
    )


def planted(visits: pl.DataFrame) -> pl.DataFrame:
    """Each visit's true `traveller`, and its true chance of each outcome."""
    kind = pl.coalesce(pl.when(traveller.test).then(number) for number, traveller in enumerate(TRAVELLERS))
    truths = pl.DataFrame([(t.name, *t.rates) for t in TRAVELLERS], ["traveller", *OUTCOMES], orient="row")
    return truths[visits.select(kind).to_series()]


def simulate_bookings(rows: int = 20_000, seed: int = 0) -> pl.DataFrame:
    """Visits, each with a 0 or 1 for every outcome."""
    random = np.random.default_rng(seed)
    visits = simulate_visits(rows, random)
    chances = planted(visits)
    return visits.with_columns((chances[outcome] > pl.Series(random.random(rows))).cast(int) for outcome in OUTCOMES)


def simulate_pitch_test(rows: int = 16_000, seed: int = 1) -> pl.DataFrame:
    """A finished A/B test of a hotel pitch, which wins couples over and puts last-minute travellers off."""
    random = np.random.default_rng(seed)
    visits = simulate_visits(rows, random)
    truths, is_pitched = planted(visits), pl.Series(random.random(rows) < 0.5)
    chances = truths["hotel"] + is_pitched * truths["traveller"].replace_strict(PITCH_EFFECTS, default=0.0)
    arms = is_pitched.replace_strict({True: "pitch", False: "none"})
    return visits.with_columns(arm=arms, hotel=(chances > pl.Series(random.random(rows))).cast(int))
