"""Three ancillaries in one slot, on real bookings: what each ranking earns, and whether retraining keeps the scores.

The first part asks a server about held-out bookings, and counts the margin of an offer that the booking did buy. The
second is simulated: purchases are drawn from known chances, which are 30% as high for an item that is not shown.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl
from harness import DATA, row

from penchant.domain.catalogue import Item
from penchant.domain.decisions import DecisionRequest
from penchant.domain.keys import KeyOptions
from penchant.domain.placements import Site
from penchant.domain.reading import ReadOptions
from penchant.domain.settings import Settings
from penchant.operations import items, keys, models, site, training
from penchant.operations.installation import Installation
from penchant.operations.target.snapshot import live_snapshot
from penchant.serving.catalogue import Catalogue
from penchant.serving.choice import choose
from penchant.serving.decide import journal_entry
from penchant.serving.facts import Visitor
from penchant.serving.sessions import DECISIONS, Session, change_by_request
from penchant.storage.decisions import add_decisions
from penchant.storage.events import EventRow
from penchant.storage.intake import add_events
from penchant.tables.reader import open_table
from penchant.training.kinds import TRAINERS
from penchant_models.propensity.batch import score

COLUMNS = {"wants_extra_baggage": "bag", "wants_preferred_seat": "seat", "wants_in_flight_meals": "meal"}
CATALOGUE = [
    Item(item="bag", price=60, margin=0.35),
    Item(item="seat", price=45, margin=0.95),
    Item(item="meal", price=18, margin=0.6),
]
ITEMS, PROFITS = list(COLUMNS.values()), np.array([(item.price or 0) * (item.margin or 0) for item in CATALOGUE])
HELD_OUT = SESSIONS = 10_000
RETRAININGS, UNSHOWN = 5, 0.3


def train(installation: Installation, data: str, item: str, *, unattended: bool = False) -> None:
    others = [other for other in ITEMS if other != item]
    options = TRAINERS["propensity"].options(target=item, offer=item, drop=others, window_hours=1e-4)
    training.train(installation, "propensity", data, ReadOptions(), options, training.Publishing(unattended=unattended))


def shop(home: Path, bookings: pl.DataFrame) -> Installation:
    installation = Installation.open(Settings(home=home, database_url=None, redis_url=None), "benchmark")
    home.mkdir()
    bookings.write_csv(home / "bookings.csv")
    for item in ITEMS:
        train(installation, str(home / "bookings.csv"), item)
    items.merge(installation, CATALOGUE)
    slots = [{"name": by, "experiences": [{"name": "usual", "offers": {"rank_by": by}}]} for by in ("chance", "profit")]
    site.apply(installation, Site.model_validate({"placements": slots}))
    return installation


def scores(installation: Installation, bookings: pl.DataFrame) -> Any:
    return np.column_stack([score(models.stored(installation, item).scorer, bookings).scores for item in ITEMS])


@contextmanager
def served(installation: Installation) -> Iterator[httpx.Client]:
    headers = {"Authorization": f"Bearer {keys.create(installation, KeyOptions(name='shop', role='server')).key}"}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PENCHANT_")}
    environment["PENCHANT_HOME"] = str(installation.settings.home)
    command = [sys.executable, "-m", "penchant", "serve", "--port", "0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = next(line for line in server.stdout if line.startswith("Serving on")).split()[2].rstrip(".")
            yield httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60)
        finally:
            server.terminate()


def margins(installation: Installation, held_out: pl.DataFrame) -> None:
    earned = held_out.select(ITEMS).to_numpy() * PROFITS

    def margin(chosen: Any) -> float:
        return float(earned[np.arange(len(earned)), chosen].mean())

    chances = scores(installation, held_out)
    with served(installation) as client:
        questions = enumerate(held_out.drop(ITEMS).iter_rows(named=True))
        bodies = ({"session_id": n, "placement": "profit", "features": sent, "limit": 1} for n, sent in questions)
        ours = margin([ITEMS.index(client.post("/v1/decide", json=one).json()["offers"][0]["item"]) for one in bodies])
    best = margin((chances * PROFITS).argmax(axis=1))
    peers = f"unshuffled {best:.2f}; always the bag {margin(0):.2f}; by chance {margin(chances.argmax(axis=1)):.2f}"
    row("Margin per visitor, by profit", f"{ours:.2f}", peers, f"{ours / best:.1%}", "99%", ours >= 0.99 * best)


def visit(installation: Installation, bookings: pl.DataFrame, truth: Any, turn: int) -> None:
    snapshot, catalogue = live_snapshot(installation), Catalogue.read(installation.database)
    draws, rows, events = np.random.default_rng(turn).random(truth.shape), [], []
    for number, features in enumerate(bookings.drop(ITEMS).iter_rows(named=True)):
        at, session = datetime.now(UTC), f"{turn}-{number}"
        request = DecisionRequest(session_id=session, placement="profit", features=features, limit=1)
        visitor = Visitor(Session.after(change_by_request(request, None, at.timestamp())), at.timestamp(), True)
        visitor.session.features[DECISIONS] = 1
        choice = choose(snapshot, catalogue, request, visitor)
        choice.decision["decision_id"] = session
        rows.append(journal_entry(snapshot, request, visitor, choice, at, True).row)
        chances = truth[number] * np.where(np.array(ITEMS) == choice.decision["offers"][0]["item"], 1, UNSHOWN)
        if bought := [ITEMS[place] for place in np.flatnonzero(draws[number] < chances)]:
            lines = [{"item": item, "quantity": 1, "price": 1} for item in bought]
            events.append(EventRow(id=session, type="purchase", session_id=session, at=at, received_at=at, items=lines))
    with installation.database.write() as connection:
        add_decisions(connection, rows)
        add_events(connection, events)
    time.sleep(1)  # for the last session's window to close


def retrainings(home: Path, bookings: pl.DataFrame, truth: Any) -> None:
    """The figure is the worst gap between the mean score and the truth, among those who were at first passed over."""
    random = np.random.default_rng(RETRAININGS)
    drawn = bookings.with_columns(pl.DataFrame(random.random(truth.shape) < truth, ITEMS))
    installation = shop(home, drawn.sample(SESSIONS, seed=0))
    passed_over = (scores(installation, bookings) * PROFITS).argmax(axis=1)[:, None] != np.arange(len(ITEMS))
    gaps = []
    for turn in range(RETRAININGS):
        chosen = random.integers(len(bookings), size=SESSIONS)
        visit(installation, bookings[chosen], truth[chosen], turn)
        for item in ITEMS:
            train(installation, "journal", item, unattended=True)
        newest = [models.stored(installation, item, turn + 2).scorer for item in ITEMS]
        found = np.column_stack([score(scorer, bookings).scores for scorer in newest])
        gaps.append(np.mean(found - truth, axis=0, where=passed_over))
    for item, own in zip(ITEMS, np.transpose(gaps), strict=True):
        job, figures = f"Score less truth, {item}, by retraining", ", ".join(f"{gap:+.3f}" for gap in own)
        row(job, figures, "", "", "within 0.03", bool(np.abs(own).max() < 0.03))


def main(folder: Path) -> None:
    table = open_table(str(DATA / "airline_bookings.csv")).read({}, others=True)
    bookings = table.drop("booking_complete").rename(COLUMNS).sample(fraction=1, shuffle=True, seed=0)
    installation = shop(folder / "real", bookings[HELD_OUT:])
    margins(installation, bookings[:HELD_OUT])
    retrainings(folder / "simulated", bookings, scores(installation, bookings))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
