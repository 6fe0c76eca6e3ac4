"""Simulated visitors, and a quick way to put their sessions and orders in a journal without a server."""

import json
import socket
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import numpy as np
import polars as pl
from sqlalchemy import select

from penchant.domain.reading import ReadOptions
from penchant.domain.webhooks import WebhookOptions
from penchant.operations import training
from penchant.operations.webhooks import manage
from penchant.storage import journal
from penchant.storage.decisions import add_decisions
from penchant.storage.events import EventRow
from penchant.storage.intake import add_events
from penchant.storage.webhooks.outbox import outbox
from penchant.training.kinds import TRAINERS

BLANK_DECISION = {"sequence": 1, "holdback": False, "features": {}, "versions": {}, "scores": {}, "segments": {}}
BLANK_DECISION |= {"cart": [], "audiences": [], "offers": [], "degraded": []}


def visits(rows, seed=0, *, shifted=False):
    """Long stays buy a `bag`. After the shift, parties are larger, and it is large parties that buy."""
    random = np.random.default_rng(seed)
    stay, party = random.integers(1, 30, rows), random.integers(1, 9 if shifted else 5, rows)
    keen = party > 5 if shifted else stay > 20
    bag = random.random(rows) < np.where(keen, 0.6, 0.1)
    return pl.DataFrame({"Stay": stay, "party": party, "channel": random.choice(["web", "app"], rows), "bag": bag})


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def train(installation, kind, data, publishing=None, **options):
    if isinstance(data, pl.DataFrame):
        data.write_csv(path := installation.settings.home.with_name("data.csv"))
        data = str(path)
    given, publishing = TRAINERS[kind].options(**options), training.Publishing(**publishing or {})
    return training.train(installation, kind, data, ReadOptions(), given, publishing)


def write(installation, decisions=(), events=()):
    decisions = [BLANK_DECISION | {"id": uuid4().hex} | row for row in decisions]
    events = [EventRow(**{"id": uuid4().hex, "type": "purchase", "received_at": row["at"]} | row) for row in events]
    with installation.database.write() as connection:
        add_decisions(connection, [journal.encode(row) for row in decisions])
        add_events(connection, events)


def lines(*items, quantity=1):
    return [{"item": item, "quantity": quantity, "price": 5.0} for item in items]


def write_sessions(installation, frame, at=None, prefix="s"):
    """A session for each row. The columns `weight` and `audiences` are the decision's; the rest are features."""
    at, decisions, events = at or ago(days=2), [], []
    for number, row in enumerate(frame.iter_rows(named=True)):
        session, bought = {"session_id": f"{prefix}{number}", "at": at + timedelta(milliseconds=number)}, row.pop("bag")
        own = {name: row.pop(name) for name in ("weight", "audiences") if name in row}
        features = {name.lower(): value for name, value in row.items() if value is not None}
        decisions.append(session | own | {"features": features})
        events += [session | {"items": lines("Bag")}] if bought else []
    write(installation, decisions, events)


def listen(installation, request):
    """A function that gives the data of what has been queued, by type, for a webhook on a port of the test's own."""
    port = socket.socket()
    port.bind(("127.0.0.1", 0))
    request.addfinalizer(port.close)
    settings = installation.settings.model_copy(update={"webhook_networks": "127.0.0.1"})
    options = WebhookOptions(url=f"http://127.0.0.1:{port.getsockname()[1]}")
    manage.create(replace(installation, settings=settings), options)

    def heard(kind):
        with installation.database.read() as connection:
            bodies = connection.scalars(select(outbox.c.body).filter_by(type=kind).order_by(outbox.c.created_at))
            return [json.loads(body)["data"] for body in bodies]

    return heard
