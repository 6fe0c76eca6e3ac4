"""Real bookings, with missing and oddly typed values, fall into the same audiences on every path."""

import asyncio
import random
import sqlite3

import httpx
import polars as pl
import pytest

from tests.app.integrations.target.calls import Target, answers, mbox, prefetch
from tests.models.audiences.test_exports import AWKWARD_NAME, FEATURES, RULES, respelled
from tests.node import run_node

ROWS = 3000
PYTHON_ROWS = 300
AUDIENCES = {f"a{place}": rule for place, rule in enumerate(RULES) if AWKWARD_NAME not in rule.features}
COLUMNS = [name for name in FEATURES if name != AWKWARD_NAME]


@pytest.fixture
def visitors(real_data):
    draw, bookings = random.Random(1), pl.read_csv(real_data("airline_bookings.csv").read_text("latin-1").encode())
    rows = bookings.sample(ROWS, seed=1).to_dicts()
    return [{name: respelled(row[name], draw) for name in COLUMNS if draw.random() < 0.97} for row in rows]


def decided(server, visitors):
    async def some(client, places):
        bodies = ({"session_id": f"s{place}", "features": visitors[place]} for place in places)
        return [(await client.post("/v1/decide", json=body)).json()["audiences"] for body in bodies]

    async def every():
        transport = httpx.ASGITransport(server.app)
        async with httpx.AsyncClient(transport=transport, base_url=server.url, headers=headers) as client:
            parts = await asyncio.gather(*(some(client, range(start, start + 30)) for start in range(0, ROWS, 30)))
        return [names for part in parts for names in part]

    headers = server.http.headers
    return server.call(every())


def on_device(target, sdk, visitors):
    """The audiences by way of a placement for each, and the first by way of the mbox `penchant`."""
    calls = [{"request": prefetch(*(mbox(name, **one) for name in [*AUDIENCES, "penchant"]))} for one in visitors]
    for result in target.sdk(sdk, calls, "on-device")["results"]:
        *own, first = [(answer.get("options") or [{"content": {}}])[0]["content"] for answer in answers(result)]
        yield [content["in"] for content in own if content["in"]], first.get("audience")


def in_sqlite(queries, visitors):
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE visitors (place, {', '.join(COLUMNS)})")
    # SQLite has no flags, and would store them as numbers.
    rows = [[str(value) if isinstance(value, bool) else value for value in map(one.get, COLUMNS)] for one in visitors]
    connection.executemany(
        f"INSERT INTO visitors VALUES (?{', ?' * len(COLUMNS)})", [(n, *r) for n, r in enumerate(rows)]
    )
    selected = {name: {row[0] for row in connection.execute(query)} for name, query in queries.items()}
    connection.close()
    return [[name for name in queries if place in selected[name]] for place in range(len(visitors))]


def test_the_device_the_sql_the_profile_script_and_decide_agree(server, shop, visitors):
    def experiences(name):
        return [{"name": "in", "audience": name, "content": {"in": name}}, {"name": "out", "content": {"in": None}}]

    def exported(form):
        options = {"as": form, "dialect": "sqlite"}
        return {
            name: server.admin.get(f"/audiences/{name}/export", params=options).json()["text"] for name in AUDIENCES
        }

    shop.site(
        [{"name": name, "rule": rule} for name, rule in AUDIENCES.items()],
        [{"name": name, "holdback": 0, "experiences": experiences(name)} for name in AUDIENCES],
    )
    expected, target = decided(server, visitors), Target(server)
    assert all(50 < sum(name in names for names in expected) < ROWS - 50 for name in AUDIENCES)

    with_first = [(names, next(iter(names), None)) for names in expected]
    assert list(on_device(target, "node", visitors)) == with_first
    assert list(on_device(target, "python", visitors[:PYTHON_ROWS])) == with_first[:PYTHON_ROWS]
    assert in_sqlite(exported("sql"), visitors) == expected
    scripted = run_node("profile_scripts.js", {"scripts": [*exported("profile-script").values()], "visitors": visitors})
    assert [[list(AUDIENCES)[place] for place in places] for places in scripted] == expected
