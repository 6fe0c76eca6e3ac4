"""Requests, uploads, leases and schedules, with each attempt made in this process."""

import gzip
import io
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError
from sqlalchemy import func, select

from penchant.domain.errors import Conflict, NotFound, TooLarge
from penchant.domain.jobs import JobRequest, Schedule, Timing
from penchant.domain.reading import ReadOptions
from penchant.operations import models
from penchant.operations.jobs import column_preview, control, inputs, upkeep, uploads
from penchant.operations.jobs.attempt import attempt
from penchant.operations.jobs.upkeep import tend
from penchant.operations.jobs.worker import LEASE
from penchant.storage import jobs as rows
from penchant.storage.uploads import PIECE_BYTES, upload_pieces
from penchant_models.errors import BadInput
from tests.browser import signed_in_client
from tests.journals import visits
from tests.services import free_port

ORDERS = "order,item\n" + "".join(f"{n},{item}\n" for n in range(90) for item in ["ab", "cd", "ef"][n % 3])


@pytest.fixture
def installation(installation):
    """Its clock stands still, so that no lease lapses because the machine is slow."""
    moment = installation.now()
    return replace(installation, now=lambda: moment)


def upload(installation, text=ORDERS, name="orders.csv"):
    return uploads.save(installation, name, io.BytesIO(text.encode() if isinstance(text, str) else text)).id


def start(installation, data=None, kind="baskets", **request):
    return control.start(installation, JobRequest(kind=kind, data=data or upload(installation), **request)).id


def configure(installation, toml='[orders]\ndata = "orders.csv"'):
    installation.settings.home.mkdir(exist_ok=True)
    (installation.settings.home / "orders.csv").write_text(ORDERS)
    (installation.settings.home / "sources.toml").write_text(toml)


def later(installation, **delay):
    return replace(installation, now=lambda: installation.now() + timedelta(**delay))


def claim(installation, job_id, holder="first"):
    lease, now = rows.Lease(job_id, holder), installation.now()
    with installation.database.write() as connection:
        return rows.claim(connection, lease, now, now + LEASE) and lease


def count_pieces(installation):
    with installation.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(upload_pieces))


@pytest.fixture
def run(installation, tmp_path):
    def run(job_id, lease=None):
        attempt(installation, lease or claim(installation, job_id), tmp_path)
        return control.get(installation, job_id)

    return run


def test_an_upload_comes_back_whole_and_then_expires(both_storages, installation, tmp_path):
    content = random.Random(1).randbytes(9 * PIECE_BYTES + 5)
    upload_id = upload(installation, content)
    assert uploads.fetch(installation, upload_id, tmp_path).read_bytes() == content
    upkeep.prune(later(installation, days=6.9))
    assert count_pieces(installation) == 10
    with pytest.raises(NotFound, match="expired"):
        start(later(installation, days=7.1), upload_id)
    upkeep.prune(later(installation, days=7.1))
    assert count_pieces(installation) == 0


@pytest.mark.parametrize(
    ("given", "kept"),
    [("../../a.csv", "a.csv"), ("C:\\Users\\me\\a.csv", "a.csv"), ("..", "upload"), ("a\0\n*.csv", "a___.csv")],
)
def test_an_uploads_name_is_no_path(installation, tmp_path, given, kept):
    upload_id = upload(installation, name=given)
    assert uploads.fetch(installation, upload_id, tmp_path) == tmp_path / upload_id / kept


def test_uploads_and_waiting_jobs_are_bounded(installation, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_TOTAL_BYTES", len(ORDERS) + 1)
    monkeypatch.setattr(control, "MAX_UNFINISHED", 1)
    start(installation, upload_id := upload(installation))
    with pytest.raises(TooLarge, match="Delete one"):
        upload(installation)
    with pytest.raises(Conflict, match="limit"):
        start(installation, upload_id)
    with pytest.raises(BadInput, match="empty"):
        upload(installation, "")


def test_columns_have_types_and_their_commonest_values(installation):
    text = "id;price;day;member;note\n007;1,5;31.01.2027;yes;\n008;2,5;01.02.2027;no;x\n008;2,5;01.02.2027;no;\n"
    seen = column_preview.columns(
        installation, upload(installation, gzip.compress(text.encode("utf-16"))), ReadOptions()
    )
    assert (seen.rows, seen.whole) == (3, True)
    assert [tuple(dict(column).values()) for column in seen.columns] == [
        ("id", "text", ("008", "007"), 2, 0),
        ("price", "number", ("2.5", "1.5"), 2, 0),
        ("day", "date", ("2027-02-01", "2027-01-31"), 2, 0),
        ("member", "flag", ("no", "yes"), 2, 0),
        ("note", "text", ("x",), 1, 2),
    ]


def test_a_job_reads_its_second_file_from_an_upload(installation, run):
    names = upload(installation, "item,name\na,Apples\nb,Brie\n", "names.csv")
    job = run(start(installation, options={"names": names, "item_name": "name"}, name="pairs"))
    assert (job.state, job.version.name, job.version.live) == ("succeeded", "pairs", True)
    assert (job.steps[0], job.steps[-1]) == ("Reading the data", "Storing the version")
    assert "Apples" in models.stored(installation, "pairs").report.model_dump_json()


def test_a_job_imports_customers_on_a_schedule_and_the_console_shows_it(installation, run, cli, server):
    configure(installation, '[crm]\ndata = "crm.csv"')
    (installation.settings.home / "crm.csv").write_text("who,tier\nann,gold\nbob,tin\n")
    cli("jobs", "schedule", "customers", "nightly", "crm", "--cron", "0 3 * * *", "--customer", "who")
    tend(later(installation, days=1))
    job_id = control.latest(installation)[0].id
    job = run(job_id, claim(later(installation, days=1), job_id))
    assert (job.state, job.message) == ("succeeded", "Stored 1 trait of 2 customers.")
    console = signed_in_client(server)
    del console.headers["X-Requested-With"]
    assert job.message in console.get(f"/jobs/{job_id}").text
    assert "Import customers" in console.get("/jobs").text
    with pytest.raises(BadInput, match="not the journal"):
        start(installation, "journal", "customers")


def test_an_unattended_job_says_how_it_compared_with_the_live_version(installation, run, request):
    def train(frame):
        options = {"target": "bag", "depth": 2, "segments": 2}
        return run(
            start(installation, upload(installation, frame.write_csv()), "propensity", options=options, unattended=True)
        )

    train(visits(4000))
    waiting, promoted = train(visits(600, seed=2)), train(visits(3000, seed=3, shifted=True))
    assert (waiting.version.live, promoted.version.live) == (False, True)
    console = signed_in_client(request.getfixturevalue("server"))  # only now, or it would take the jobs
    for job in (waiting, promoted):
        assert "1% worse" in job.message
        assert "1% worse" in console.get(f"/jobs/{job.id}", headers={"X-Requested-With": ""}).text


def test_a_caller_can_name_no_path_url_query_or_cluster(installation):
    configure(installation, '[orders]\ndata = "orders.csv"\n[shop]\ndata = "sqlite:///shop.db"\nquery = "SELECT 1"')
    path = str(installation.settings.home / "orders.csv")
    for field, request in [
        ("data", {"data": path}),
        ("data", {"data": "postgresql://shop:hunter2@127.0.0.1/shop"}),
        ("options.names", {"options": {"names": path}}),
        ("options.names", {"options": {"names": "journal"}}),
        ("options.names", {"options": {"names": "shop"}}),
        ("options.rules", {"kind": "similar", "options": {"rules": path}}),
        ("options.test", {"kind": "propensity", "options": {"target": "y", "test": path}}),
        ("options.cluster", {"options": {"cluster": "tcp://127.0.0.1:1"}}),
        ("reading.query", {"data": "shop", "reading": {"query": "SELECT 2"}}),
        ("options.min_support", {"options": {"min_support": 7}}),
    ]:
        with pytest.raises(BadInput) as refusal:
            start(installation, **{"data": "orders", **request})
        assert refusal.value.field == field
        assert "hunter2" not in str(refusal.value)
    assert control.latest(installation) == []


def test_a_database_source_is_read_and_its_password_never_shows(installation, postgres, run, monkeypatch, cli):
    monkeypatch.setenv("SHOP_PASSWORD", "hunter2")
    query = "SELECT n / 2 AS order, (n % 6)::text AS item FROM generate_series(0, 179) n"
    url = "postgresql://penchant:${SHOP_PASSWORD}@127.0.0.1:%d/postgres"
    ports = {"up": postgres.port, "down": free_port()}
    configure(installation, "".join(f'[{name}]\ndata = "{url % ports[name]}"\nquery = "{query}"\n' for name in ports))
    up, down = run(start(installation, "up")), run(start(installation, "down"))
    assert (up.state, down.state) == ("succeeded", "failed")
    assert "The query failed" in down.message
    stored = b"".join(path.read_bytes() for path in installation.settings.home.glob("*.db*")).decode("latin-1")
    assert "hunter2" not in stored + cli("jobs", "list", "--json").output + cli("jobs", "data").output


@pytest.mark.parametrize(
    ("toml", "words"),
    [("[a\n", "line 1"), ("[a]\npath = 'x'", "a.data"), ("[journal]\ndata = 'x'", "cannot name a source")],
)
def test_a_wrong_sources_file_is_explained(installation, toml, words):
    configure(installation, toml)
    with pytest.raises(BadInput, match=words):
        inputs.source_names(installation)


def test_bad_data_fails_the_job_at_once_and_a_fault_shows_no_text(installation, run, monkeypatch):
    job = run(start(installation, options={"order": "basket"}))
    assert (job.state, job.attempts) == ("failed", 1)
    assert "The columns are: order, item" in job.message
    monkeypatch.setattr("penchant.operations.training.train", lambda *_: int("hunter2"))
    message = run(start(installation)).message
    assert "ValueError" in message
    assert "hunter2" not in message


def test_only_one_of_many_workers_gets_a_job(both_storages, installation):
    job_id = start(installation)
    with ThreadPoolExecutor(4) as pool:
        assert sum(map(bool, pool.map(lambda holder: claim(installation, job_id, holder), "abcdefgh"))) == 1


def test_jobs_are_ready_oldest_first_until_they_are_claimed(both_storages, installation):
    first, second = start(installation), start(installation)
    assert tend(installation) == [first, second]
    claim(installation, first)
    assert tend(installation) == [second]


def test_a_cancelled_job_stores_nothing_even_if_its_process_runs_on(both_storages, installation, run):
    lease = claim(installation, job_id := start(installation))
    assert control.cancel(installation, job_id).state == "cancelled"
    assert run(job_id, lease).state == "cancelled"
    assert models.versions(installation) == []


def test_a_worker_that_was_given_up_on_stores_nothing(installation, run):
    stale = claim(installation, job_id := start(installation))
    tend(later(installation, seconds=61))
    fresh = claim(later(installation, seconds=75), job_id, "second")
    assert run(job_id, stale).state == "running"
    assert run(job_id, fresh).version.version == 1
    with pytest.raises(Conflict, match="already succeeded"):
        control.cancel(installation, job_id)


def test_a_job_whose_workers_keep_dying_fails_after_three_attempts(both_storages, installation):
    job_id, states = start(installation), []
    for number in range(3):
        assert claim(later(installation, minutes=2 * number), job_id, str(number))
        for seconds in (50, 70):
            tend(later(installation, minutes=2 * number, seconds=seconds))
            states.append(control.get(installation, job_id).state)
    assert states == ["running", "queued", "running", "queued", "running", "failed"]


def test_a_job_that_dies_after_publishing_is_neither_cancelled_nor_run_again(installation, run, monkeypatch):
    def die(*_):
        raise SystemExit

    monkeypatch.setattr("penchant.operations.training.prune", die)
    with pytest.raises(SystemExit):
        run(job_id := start(installation))
    with pytest.raises(Conflict, match="stored its version"):
        control.cancel(installation, job_id)
    tend(later(installation, minutes=2))
    assert control.get(installation, job_id).state == "succeeded"


def test_a_schedule_fires_once_however_many_look_and_however_late(both_storages, installation):
    configure(installation)
    control.schedule(installation, "nightly", Schedule(cron="0 3 * * *", job=JobRequest(kind="baskets", data="orders")))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tend, [later(installation, days=5)] * 8))
    tend(later(installation, days=7))  # the first has not finished
    (job,) = control.latest(installation)
    assert (job.schedule, job.request.unattended) == ("nightly", True)
    control.cancel(installation, job.id)
    tend(later(installation, days=7))
    assert len(control.latest(installation)) == 1
    tend(later(installation, days=9))
    control.unschedule(installation, "nightly")
    assert (len(control.latest(installation)), control.schedules(installation)) == (2, [])


def test_a_schedule_follows_its_own_clock_into_summer_time():
    timing = Timing(cron="0 3 * * *", timezone="Europe/London")  # clocks go forward on 28 March 2027
    assert timing.next_after(datetime(2027, 3, 27, tzinfo=UTC)) == datetime(2027, 3, 27, 3, tzinfo=UTC)
    assert timing.next_after(datetime(2027, 3, 28, tzinfo=UTC)) == datetime(2027, 3, 28, 2, tzinfo=UTC)


@pytest.mark.parametrize(
    "timing",
    [
        *({"cron": cron} for cron in ("daily", "* * * * * *", "61 * * * *", "0 0 30 2 *", "*/0 * * * *")),
        *({"cron": "0 0 * * *", "timezone": zone} for zone in ("Mars/Olympus", "../x", "Europe", "")),
    ],
)
def test_a_time_that_never_comes_is_refused(timing):
    with pytest.raises(ValidationError, match=r"cron expression|time zone"):
        Timing(**timing)


def test_old_and_surplus_jobs_go_but_unfinished_ones_stay(both_storages, installation, monkeypatch):
    waiting, *cancelled = (start(installation) for _ in range(4))
    for job_id in cancelled:
        control.cancel(installation, job_id)
    monkeypatch.setattr(upkeep, "KEPT_JOBS", 2)
    upkeep.prune(installation)
    assert [job.id for job in control.latest(installation)] == [*cancelled[:0:-1], waiting]
    upkeep.prune(later(installation, days=91))
    assert [job.id for job in control.latest(installation)] == [waiting]
