"""Simulates the airline's exports, trains every kind of model on them, sets up a placement, and sends it visitors."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from penchant.domain.errors import Conflict
from penchant.domain.imports import ItemColumns
from penchant.domain.placements import Experience, OfferRules, Placement
from penchant.domain.reading import ReadOptions
from penchant.operations import items, models, site, training
from penchant.operations.demo import traffic
from penchant.operations.installation import Installation
from penchant.tables.writer import write_table
from penchant.training.kinds import TRAINERS
from penchant_models.config import silent
from penchant_models.simulated.bookings import OUTCOMES, simulate_bookings, simulate_pitch_test
from penchant_models.simulated.extras import simulate_items, simulate_orders

PLACEMENT = "flight-summary"
_PITCHES = {
    "hotel": {"headline": "Room for the whole family", "text": "Add a hotel now, and cancel free until you fly."},
    "cab": {"headline": "Straight from the gate", "text": "A driver waits at arrivals, however late you land."},
    "experience": {"headline": "Something to look forward to", "text": "Tours and tables for two sell out early."},
}
_USUAL = {"headline": "Add to your trip", "text": "Bags, seats and more."}


def write_files(folder: Path, today: date) -> list[Path]:
    frames = {
        "bookings.csv": simulate_bookings(),
        "orders.csv": simulate_orders(last_day=today - timedelta(days=1)),
        "items.csv": simulate_items(),
        "pitch-test.csv": simulate_pitch_test(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    if taken := [name for name in frames if (folder / name).exists()]:
        raise Conflict(f"{folder / taken[0]} exists already. Choose another folder.")
    for name, frame in frames.items():
        write_table([frame], folder / name)
    return [folder / name for name in frames]


def set_up(installation: Installation) -> None:
    progress, installation = installation.progress, replace(installation, progress=silent)
    progress("Simulating an airline")
    files = write_files(installation.settings.home / "files", installation.now().date())
    bookings, orders, catalogue, test = map(str, files)
    items.import_file(installation, catalogue, ReadOptions(), ItemColumns())
    for step, kind, data, given in _trainings(bookings, orders, catalogue, test):
        progress(step)
        options = TRAINERS[kind].options.model_validate(given)
        training.train(installation, kind, data, ReadOptions(), options, training.Publishing())
    site.save_placement(installation, _placement(installation))
    progress("Simulating four weeks of visitors")
    traffic.simulate(installation, PLACEMENT)
    traffic.queue_retraining(installation, Path(bookings))


def _trainings(
    bookings: str, orders: str, catalogue: str, test: str
) -> Iterator[tuple[str, str, str, dict[str, object]]]:
    for outcome in OUTCOMES:
        # The other purchases are not known while the page is shown.
        others = [other for other in OUTCOMES if other != outcome]
        options = {"target": outcome, "drop": others, "offer": outcome, "sensitive": ["channel"]}
        yield f"Learning who buys {outcome}s", "propensity", bookings, dict(options)
    yield "Finding what sells together", "baskets", orders, {"names": catalogue}
    yield "Valuing customers", "clv", orders, {}
    yield "Comparing recommenders", "recommender", orders, {}
    described = {"id": "item", "text": ["name", "description"], "attribute": ["category"]}
    yield "Finding similar items", "similar", catalogue, dict(described)
    pitch = {"arm": "arm", "control": "none", "metric": "hotel", "value": 40, "cost": {"pitch": 1}}
    yield "Learning whom a pitch changes", "uplift", test, {**pitch, "visitors_per_day": traffic.DAILY_VISITORS}


def _placement(installation: Installation) -> Placement:
    """Each model's best segment gets that model's pitch, with its item first among the offers."""
    pitches = [
        Experience(
            name=f"{outcome}-pitch",
            audience=f"{outcome}-{next(iter(models.stored(installation, outcome).origin.audiences))}",
            content=dict(content),
            offers=OfferRules(pinned=(outcome,)),
        )
        for outcome, content in _PITCHES.items()
    ]
    usual = Experience(name="usual", content=dict(_USUAL), offers=OfferRules())
    return Placement(name=PLACEMENT, experiences=(*pitches, usual))
