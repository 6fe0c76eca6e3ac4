import asyncio
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from sqlalchemy import select, text

from penchant.api import app, results
from penchant.domain.errors import Unavailable
from penchant.domain.jobs import JobRequest, Schedule
from penchant.operations.installation import Installation
from penchant.operations.jobs import upkeep
from penchant.operations.logs import JsonLines
from penchant.serving import duties, metrics
from penchant.serving.duties import Duty, running
from penchant.serving.engine import Engine
from penchant.serving.profiles import Sources, read_profiles
from penchant.storage import jobs, retention_clock
from penchant.storage.batching import in_thread
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.orders import orders
from penchant.storage.results import hourly
from penchant.storage.stepping import for_each, stepping_over
from tests.journals import ago, lines, write
from tests.servers import ThreadServer
from tests.services import PgBouncer, wait_until


def test_a_failed_duty_is_logged_without_the_text_of_its_fault(caplog, installation):
    async def fail(_):
        int("whsec_hunter2")

    async def run():
        async with running(Engine(installation.settings, installation.database), [Duty("count", 60, fail)]):
            await asyncio.sleep(0)

    asyncio.run(run())
    (line,) = map(JsonLines().format, caplog.records)
    assert "Cannot count" in line
    assert "ValueError" in line
    assert "hunter2" not in line


def test_a_server_that_stops_lets_a_dutys_thread_end_first(installation, monkeypatch):
    begun, stopped, ended = threading.Event(), threading.Event(), threading.Event()

    def work():
        begun.set()
        stopped.wait()
        time.sleep(0.2)
        ended.set()

    async def duty(_):
        try:
            await in_thread(work)
        finally:
            stopped.set()

    monkeypatch.setattr(app, "DUTIES", [Duty("work", 60, duty)])
    monkeypatch.setattr(app, "SHUTDOWN_SECONDS", 60)
    with ThreadServer(installation):
        begun.wait()
    assert ended.is_set()


def last_success(name):
    return metrics.REGISTRY.get_sample_value("penchant_duty_last_success_timestamp_seconds", {"duty": name})


def test_a_shared_duty_that_fails_shows_on_every_server_until_it_succeeds(installation, monkeypatch):
    broken = True

    async def share(engine):
        if engine is not one.engine:
            return False
        return 1 / (not broken)

    async def lacks_a_store(_):
        raise Unavailable("Redis is not available.")

    monkeypatch.setattr(app, "DUTIES", [Duty("divide", 0.02, share, shared=True), Duty("wait", 0.02, lacks_a_store)])
    one, other = ThreadServer(installation), ThreadServer(installation)
    with one, other:
        console = other.client()
        console.post("/console/sign-in", data={"key": other.key("admin").key})
        wait_until(lambda: list(duties.stuck(other.engine)) == ["divide"])
        assert "The server cannot divide. A fault." in console.get("/console/keys").text
        assert "cannot divide" not in other.client().get("/console/sign-in").text
        assert last_success("divide") == 0
        broken = False
        wait_until(lambda: not duties.stuck(other.engine) and last_success("divide") > time.time() - 60)
        with time_machine.travel(datetime.now(UTC) + 2 * duties.PATIENCE):
            assert list(duties.stuck(other.engine)) == ["wait"]


def test_a_bad_item_does_not_keep_the_others_from_their_turn():
    done = []
    with pytest.raises(ZeroDivisionError):
        for_each([1, 0, 2], lambda number: done.append(2 / number))
    for number in 0, 4:
        with stepping_over("a number"):
            done.append(2 / number)
    assert done == [2, 1, 0.5]
    with pytest.raises(Unavailable), stepping_over("a store"):
        raise Unavailable("Down.")


def test_results_profiles_and_schedules_step_over_rows_that_they_cannot_handle(both_storages, installation):
    ann = {"at": ago(hours=3), "session_id": "a", "customer_id": "ann"}
    bob = {"at": ago(hours=2), "session_id": "b", "customer_id": "bob"}
    offered = [ann | {"offers": [{"source": "pinned"}]}, bob | {"offers": [{"item": "tea", "source": "pinned"}]}]
    bought = {"value": 5, "items": lines("tea")}
    write(installation, offered, [ann | bought, bob | bought, ann | {"type": "click", "items": [{}]}])
    plan = Schedule(cron="0 3 * * *", job=JobRequest(kind="baskets", data="journal"))
    with installation.database.write() as connection:
        connection.execute(orders.update().where(orders.c.customer_id == "ann").values(items=[{}]))
        jobs.put_schedule(connection, "abroad", plan.model_copy(update={"timezone": "Not/Here"}), ago(hours=1))
        jobs.put_schedule(connection, "nightly", plan, ago(hours=1))
    before = metrics.REGISTRY.get_sample_value("penchant_rows_stepped_over_total")

    hourly.add_up(installation.database, installation.settings, ago(hours=0))
    with installation.database.read() as connection:
        added_up = connection.execute(select(hourly.hourly_results).filter_by(grouping="placement")).all()
    assert [(row.decisions, row.conversions, row.revenue) for row in added_up] == [(1, 1, 5)] * 2
    profiles = read_profiles(installation.database, ["ann", "bob"], Sources({}, {}, 0))
    assert [name for name, change in profiles.items() if change.keep] == ["bob"]
    assert [len(upkeep.tend(installation)) for _ in range(2)] == [0, 1]
    assert metrics.REGISTRY.get_sample_value("penchant_rows_stepped_over_total") > before


@pytest.mark.parametrize("both_storages", ["production"], indirect=True)
@pytest.mark.parametrize("days", [1, 500])
def test_a_replica_whose_clock_is_ahead_goes_by_the_databases(both_storages, installation, days):
    write(installation, [{"at": ago(hours=2), "session_id": "s"}], [{"at": ago(hours=2), "type": "view"}])
    began = datetime.now(UTC)
    with time_machine.travel(began + timedelta(days)), ThreadServer(installation) as server:
        server.decide(session_id="s")
        server.events({"type": "view", "session_id": "s"})
        wait_until(lambda: {duty.name for duty in app.DUTIES} <= set(server.engine.duties))
        assert not duties.stuck(server.engine)
        assert metrics.CLOCK_AHEAD._value.get() == pytest.approx(days * 86_400, abs=60)
    for table in decisions, events:
        assert [row.at < ago(minutes=-1) for row in server.rows(table)] == [True, True]
    with installation.database.read() as connection:
        assert connection.scalar(text("SELECT max(hour) FROM hourly_results")) < f"{began:%Y-%m-%d %H}"


def test_nothing_expires_by_a_clock_that_has_leapt_until_it_is_trusted(installation, cli):
    write(installation, [{"at": ago(days=days), "session_id": str(days)} for days in (1, 91)])

    def left():
        with installation.database.read() as connection:
            return connection.scalars(select(decisions.c.session_id)).all()

    with time_machine.travel(ago(days=-500)):
        with ThreadServer(installation) as server:
            wait_until(lambda: "prune decisions" in server.engine.duties and duties.stuck(server.engine))
        assert "has leapt" in duties.stuck(server.engine)["keep retention on time"].reason
        assert "--trust-clock" in cli("prune", status=2).stderr
        assert left() == ["1"]
    assert not retention_clock.read(installation.database, installation.settings).lag  # once the clock is set back
    with time_machine.travel(ago(days=-500)):
        cli("prune", "--trust-clock")
    assert left() == []


@pytest.mark.parametrize("both_storages", ["production"], indirect=True)
def test_a_servers_statement_has_a_limit_that_a_pooler_passes_to_nobody_else(both_storages, settings, postgres):
    with PgBouncer(postgres) as pooler:
        url = pooler.url(settings.database_url.rpartition("/")[2])
        pooled = settings.model_copy(update={"database_url": url, "statement_seconds": 0.05})
        server, command = (Installation.open(pooled, "", hurried=hurried).database for hurried in (True, False))
        for transaction in server.read, server.write:
            with pytest.raises(Unavailable, match="PENCHANT_STATEMENT_SECONDS"), transaction() as connection:
                connection.execute(text("SELECT pg_sleep(60)"))
        with command.read() as connection:
            assert connection.scalar(text("SHOW statement_timeout")) == "0"
        server.close()
        command.close()


def test_a_busy_hour_is_added_up_in_another_process(installation, monkeypatch):
    write(installation, [{"at": ago(hours=2), "session_id": "s"}] * 3)
    apart = []
    monkeypatch.setattr(results, "MOST_IN_THE_SERVER", 3)
    monkeypatch.setattr(results.pool, "once", lambda work, *arguments: apart.append(work(*arguments)))
    for _ in range(2):  # the second time, nothing is left to add up
        results._add_up(installation.database, installation.settings, ago())
    with installation.database.read() as connection:
        assert (len(apart), connection.scalar(text("SELECT max(decisions) FROM hourly_results"))) == (1, 3)


def test_hours_that_a_clock_closed_early_open_again_once_it_is_set_back(installation):
    def add_up(**age):
        hourly.add_up(installation.database, installation.settings, ago(**age))

    def counted():
        with installation.database.read() as connection:
            return connection.scalar(text("SELECT sum(decisions) FROM hourly_results WHERE grouping = 'experience'"))

    write(installation, [{"at": ago(hours=hours), "session_id": "s"} for hours in (5, -20)])
    add_up(days=-1)
    write(installation, [{"at": ago(hours=3), "session_id": "s"}])
    add_up(days=500)
    assert counted() == 2
    add_up()
    add_up(days=-1)
    assert counted() == 3
