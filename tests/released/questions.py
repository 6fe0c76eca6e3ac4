"""What is asked of a stored installation: once by the release that wrote it, and then by every later one.

The questions use only what the manual shows, which is commands, HTTP and the analysts' tables, so that they suit both.
"""

import json
from datetime import UTC, datetime
from itertools import count, takewhile
from pathlib import Path

import jwt
import polars as pl
from sqlalchemy import MetaData, Table, select

from tests.servers import ORIGIN, ThreadServer

SITE = Path(__file__).with_name("site.toml")
EXPERIMENTS = ("hotel-pitch", "pay-later")
PLACEMENTS = ("summary", "checkout", "item-page")
EXPORTS = {
    "hotel": ["segments", "importance", "gains"],
    "baskets": ["rules", "itemsets"],
    "clv": ["values"],
    "recommender": ["neighbours"],
    "similar": ["neighbours"],
}
ANALYSTS_TABLES = {
    "models": "name kind live_version_id",
    "model_versions": "id model version format trained_at gate_passed gate_reason",
    "segments": "version_id name rank share rate lift description rule",
    "association_rules": "version_id antecedent consequent count support confidence lift significant redundant",
    "customer_values": "version_id customer_id p_alive expected_purchases expected_spend clv value_bin",
    "items": "item name category price margin stock hidden",
    "decisions": "id at session_id visitor_id customer_id sequence placement experience holdback weight experiment arm "
    "features cart versions scores segments audiences offers degraded",
    "events": "caller id type at received_at session_id visitor_id customer_id decision_id value items features",
    "exposures": "experiment_id phase visitor_id arm at",
    "hourly_results": "hour placement grouping name decisions sessions displays clicks conversions revenue",
    "audit_log": "at actor action subject",
}


def ask(installation, cli, given, folder):
    """Every answer by topic, as plain JSON. `given` holds the secrets and ids that the installation's owner kept."""
    answers = {f"table {name}": _rows(installation, name) for name in ANALYSTS_TABLES}
    answers |= _listings(cli, given) | _files(cli, given, folder)
    with ThreadServer(installation, run_jobs=False) as server:
        answers |= _served(server, given)
    assert 'rank_by = "profit"' in cli("apply", SITE, status=2).stderr  # the upgrade step, which is then followed
    (folder / "site.toml").write_text(SITE.read_text().replace("margin_boost = 2", 'rank_by = "profit"'))
    cli("apply", folder / "site.toml")
    answers["site file"] = cli.json("placements", "list")
    return json.loads(json.dumps(answers, default=_in_utc))


def ask_of_redis(installation, given):
    """The next decision of a visit whose features, customer and cart only Redis knows."""
    with ThreadServer(installation, run_jobs=False) as server:
        client = server.client(given["keys"]["server"])
        decision = server.decide(client, session_id="under-way", placement="checkout", explain=True)
    return {"visit under way": decision | {"decision_id": None}}


def _in_utc(moment):
    is_aware = isinstance(moment, datetime) and moment.tzinfo
    return (moment.astimezone(UTC).replace(tzinfo=None) if is_aware else moment).isoformat()


def _rows(installation, name):
    with installation.database.read() as connection:
        table = Table(name, MetaData(), autoload_with=connection, resolve_fks=False)
        rows = connection.execute(select(*(table.c[column] for column in ANALYSTS_TABLES[name].split()))).mappings()
        rows = [dict(row) for row in rows if row.get("placement") != ""]  # a later release adds up the other sales too
    rows.sort(key=lambda row: [str(value) for value in row.values() if isinstance(value, str | int | datetime)])
    return list(takewhile(lambda row: row.get("action") != "restore", rows))  # the audit log goes on after a restore


def _listings(cli, given):
    commands = [
        *(f"{subject} list" for subject in ("models", "audiences", "placements", "items", "keys", "webhooks")),
        *(f"experiments read {name}" for name in EXPERIMENTS),
        *(f"results --by {grouping}" for grouping in ("placement", "experience", "segment", "source", "day")),
        "experiments project hotel-pitch",
        "jobs schedules",
        "audiences export hotel-top-20 --as sql --table bookings",
        "baskets rules --by lift --limit 5",
        f"clv customer clv {given['customers'][0]}",
    ]
    answers = {command: cli.json(*command.split()) for command in commands}
    for command in commands:
        if command.startswith("results"):  # a later release adds a row for the other sales
            answers[command] = [row for row in answers[command] if row["placement"]]
    jobs = [{"state": job["state"], "options": job["request"]["options"]} for job in cli.json("jobs", "list")]
    return answers | {"jobs": jobs}


def _files(cli, given, folder):
    out, visits = folder / "out.parquet", folder / "visits.csv"
    pl.DataFrame(given["visits"]).write_csv(visits)

    def written(*command):
        cli(*command, "--out", out)
        return pl.read_parquet(out).fill_nan(None).to_dicts()

    answers = {
        f"export {model} {table}": written("export", model, "--table", table)
        for model, tables in EXPORTS.items()
        for table in tables
    }
    for version in 1, 2:
        answers[f"scores of version {version}"] = written("score", "hotel", visits, "--explain", "--version", version)
    return answers | {"offers export": written("offers", "export", "recommender", "--limit", 2)}


def _served(server, given):
    keys, customers = given["keys"], given["customers"]

    def client_of(name):
        return server.client(keys[name], **{"Origin": ORIGIN} if name == "browser" else {})

    back_end, sessions = client_of("server"), (f"asked-{number}" for number in count())

    def decide(client=back_end, **request):
        return server.decide(client, session_id=next(sessions), **request) | {"decision_id": None}

    answers = {
        "keys": {name: client_of(name).post("/v1/decide", json={"session_id": name}).status_code for name in keys},
        "admin keys": {
            name: server.client(key).get("/v1/admin/keys").status_code
            for name, key in keys.items()
            if name != "browser"
        },
        "repeated event": server.events(given["event"], client=back_end),
    }
    token = jwt.encode({"sub": customers[0], "exp": 2**32}, given["token_secret"])
    answers["customer token"] = decide(client_of("browser"), customer_token=token)
    answers["erased customer"] = decide(customer_id=given["erased"], placement="checkout")
    for placement in PLACEMENTS:
        answers[f"decisions on {placement}"] = [
            decide(
                placement=placement,
                visitor_id=f"visitor-{number * 9}",  # the first have been before, and the last are new
                customer_id=customers[number % len(customers)] if number % 3 == 0 else None,
                features=features,
                cart=["checked-bag", "hotel"][: number % 3],
                viewing="wifi" if placement == "item-page" else None,
                explain=True,
            )
            for number, features in enumerate(given["visits"])
        ]
    return answers
