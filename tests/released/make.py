"""Has a release write a small simulated installation, and records its own answers about it.

Copy this folder into a checkout of the release, and run there: `python -m tests.released.make OUT`. Commit OUT here,
under the name of the release's commit. A release's files are never made again, since users' files are not.
"""

import gzip
import hashlib
import hmac
import json
import lzma
import os
import re
import subprocess
import sys
import tarfile
from contextlib import chdir, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl
import time_machine

from penchant.domain.settings import Settings
from penchant.operations.installation import Installation
from penchant_models.simulated.bookings import simulate_bookings, simulate_visits
from penchant_models.simulated.extras import simulate_items, simulate_orders
from tests.conftest import CommandLine
from tests.released.questions import PLACEMENTS, SITE, ask, ask_of_redis
from tests.servers import ORIGIN, ThreadServer
from tests.services import Postgres, Redis, program, wait_until

DAILY_VISITORS = 40
cli = CommandLine()


def run(command, *more):
    return cli.json(*command.split(), *more)


def set_up(today):
    """Trains all five kinds, and returns some of the customers."""
    orders = simulate_orders(300, today - timedelta(days=1))
    orders.write_csv("orders.csv")
    simulate_bookings(2000).drop("cab", "experience").write_csv("bookings.csv")
    simulate_items().write_csv("items.csv")
    run("items import items.csv")
    run("items set champagne --hidden")
    run("items set ski-bag --stock 0")
    run("train propensity bookings.csv --target hotel --offer hotel --sensitive channel --depth 3")
    run("train propensity bookings.csv --target hotel --drop route --depth 2 --no-promote")
    run("train baskets orders.csv --names items.csv --max-length 2")
    run("train clv orders.csv --no-holdout")
    run("train recommender orders.csv")
    run("train similar items.csv --id item --text description --attribute category")
    run("audiences find hotel --reach 0.2")
    run("apply", SITE)
    return orders.group_by("customer").len().sort("len", "customer", descending=True)["customer"][:60:6].to_list()


def make_keys():
    made = {role: run(f"keys create --role {role} --name {role}") for role in ("admin", "server")}
    made["browser"] = run(f"keys create --role browser --origin {ORIGIN}")
    for name in "in its grace", "past its grace", "revoked":
        made[name] = run("keys create --role server")
    made["rotated"] = run(f"keys rotate {made['in its grace']['id']} --grace-hours 2000")
    run(f"keys rotate {made['past its grace']['id']} --grace-hours 1")
    run(f"keys revoke {made['revoked']['id']}")
    return {"keys": {name: key["key"] for name, key in made.items()}, "token_secret": made["browser"]["token_secret"]}


def send_a_day(server, client, clock, day, customers):
    """Each visitor sees two placements, and may click and buy. Returns the last purchase."""
    random, prices = np.random.default_rng(day), dict(simulate_items().select("item", "price").iter_rows())
    server.catch_up()
    for place, features in enumerate(simulate_visits(DAILY_VISITORS, random).to_dicts()):
        number = day * DAILY_VISITORS + place
        who = {"session_id": f"session-{number}", "visitor_id": f"visitor-{number}"}
        who["customer_id"] = customers[number // 4 % len(customers)] if number % 4 == 0 else None
        for placement in "summary", PLACEMENTS[1 + number % 4 // 3]:
            clock.shift(timedelta(minutes=2))
            cart = ["checked-bag"][: number % 2]
            asked = {"placement": placement, "features": features, "cart": cart, "viewing": "cab", "limit": 2}
            decision = server.decide(client, **who, **asked)
            acted = {"decision_id": decision["decision_id"], **who}
            events = [{"id": f"{number}-{placement}-display", "type": "display", **acted}]
            tested = decision["experiment"] and decision["experiment"]["arm"] != "control"
            if decision["offers"] and random.random() < (0.4 if tested else 0.15):
                item = decision["offers"][0]["item"]
                lines = [{"item": item, "quantity": 1 + number % 2, "price": prices[item]}]
                purchase = {"id": f"{number}-{placement}-order", "type": "purchase", "items": lines, **acted}
                events += [{"id": f"{number}-{placement}-click", "type": "click", **acted}, purchase]
            clock.shift(timedelta(seconds=20))
            server.events(*events, client=client)
    by_phone = {"id": f"phone-{day}", "type": "purchase", "customer_id": customers[day], "value": 80}
    server.events(by_phone | {"items": [{"item": "wifi"}], "features": {"channel": "Téléphone"}}, client=client)
    return purchase


def report_traits(server, customer):
    body = json.dumps({"type": "identify", "messageId": "1", "userId": customer, "traits": {"tier": "gold"}}).encode()
    signature = hmac.new(b"shared", body, hashlib.sha1).hexdigest()
    server.client().post("/v1/webhooks/segment", content=body, headers={"X-Signature": signature}).raise_for_status()


def live_for_some_days(installation, clock, start):
    erased, *customers = set_up(start.date())
    given = make_keys() | {"erased": erased, "customers": customers}
    run(
        "experiments create hotel-pitch --placement summary --planned-days 7 --content",
        'treatment={"headline": "Stay"}',
    )
    run("experiments create pay-later --placement checkout --traffic 0.5 --offers treatment=best-sellers")
    run("experiments start hotel-pitch")
    with ThreadServer(installation, run_jobs=False, segment_secret="shared") as server:
        client = server.client(given["keys"]["server"])
        report_traits(server, customers[0])
        steps = {
            1: "experiments start pay-later",
            2: "experiments widen pay-later --traffic 1",
            3: "experiments ship hotel-pitch --arm treatment --holdback 0.3",
        }
        for day in range(5):
            clock.move_to(start + timedelta(days=day, hours=1))
            if day in steps:
                run(steps[day])
            given["event"] = send_a_day(server, client, clock, day, [*customers, erased])
    clock.move_to(start + timedelta(days=7))
    run(f"customers erase {erased}")
    with ThreadServer(installation, run_jobs=False) as server:  # a new server adds up the hours that have passed
        wait_for_hourly_results(installation)
    # No gate fails after this, so nothing is ever sent.
    run("webhooks create --url https://crm.example/penchant --event model.gate_failed")
    (installation.settings.home / "sources.toml").write_text('[orders]\ndata = "orders.csv"\n')
    run("jobs schedule baskets weekly orders --timezone Europe/London --cron", "0 3 * * MON")
    queue_a_job()
    visits = simulate_visits(30, np.random.default_rng(99)).with_columns(pl.col("route").shift())
    return given | {"visits": visits.to_dicts()}


def queue_a_job():
    upload = run("jobs upload items.csv")["id"]
    run(f"jobs start similar {upload} --id item --text name --name by-name")


def wait_for_hourly_results(installation):
    def rows():
        with installation.database.read() as connection:
            return connection.exec_driver_sql("SELECT count(DISTINCT substr(hour, 1, 10)) FROM hourly_results").scalar()

    wait_until(lambda: rows() >= 5)


def move_to_production(out, redis, given):
    """Writes the Postgres dump. Returns all that Redis holds in the middle of a visit, and how that visit goes on."""
    cli("restore", out / "penchant.backup")
    queue_a_job()
    installation = Installation.open(Settings(), "tester")
    command = [program("pg_dump"), "--no-owner", installation.settings.database_url]
    dump = subprocess.run(command, capture_output=True, check=True).stdout
    dump = re.sub(rb"(?m)^\\(un)?restrict .*", b"", dump)  # which an older psql does not know
    (out / "postgres.sql.xz").write_bytes(lzma.compress(dump))
    with closing(installation.database):
        with ThreadServer(installation, run_jobs=False) as server:
            client = server.client(given["keys"]["server"])
            who = {"session_id": "under-way", "visitor_id": "visitor-1", "customer_id": given["customers"][0]}
            server.decide(client, **who, placement="checkout", features=given["visits"][1], cart=["hotel"])
            server.events({"type": "view", "items": [{"item": "cab"}], **who}, client=client)
        with redis.client() as client:
            held = {key.decode(): client.get(key).hex() for key in client.scan_iter()}
        return {"redis": held, "answers with redis": ask_of_redis(installation, given)}


def main(out):
    out.mkdir(parents=True)
    start = datetime.now(UTC).replace(hour=8, minute=0, second=0, microsecond=0) - timedelta(days=8)
    with TemporaryDirectory() as folder, chdir(folder), time_machine.travel(start) as clock:
        os.environ["PENCHANT_HOME"] = "home"
        installation = Installation.open(Settings(), "tester")
        with closing(installation.database):
            given = live_for_some_days(installation, clock, start)
            cli("backup", "--out", out / "penchant.backup")
        with tarfile.open(out / "home.tar.xz", "w:xz") as archive:
            archive.add("home", filter=lambda member: member.replace(uname="", gname="", deep=False))
        recorded = {"at": (datetime.now(UTC) + timedelta(minutes=10)).isoformat(), "given": given}
        with Postgres() as postgres, Redis() as redis:
            stores = {"PENCHANT_DATABASE_URL": postgres.new_database(), "PENCHANT_REDIS_URL": redis.url()}
            with patch.dict(os.environ, stores):
                recorded |= move_to_production(out, redis, given)
        clock.move_to(datetime.fromisoformat(recorded["at"]))
        recorded["answers"] = ask(installation, cli, given, Path(folder))
        (out / "answers.json.gz").write_bytes(gzip.compress(json.dumps(recorded).encode()))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
