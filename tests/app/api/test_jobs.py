"""Jobs as users meet them: through the API and the command, in real processes."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta

import psutil
import pytest

from penchant.domain.jobs import JobRequest
from penchant.operations import models
from penchant.operations.installation import Installation
from penchant.operations.jobs import control, upkeep
from penchant.operations.jobs.worker import Worker
from tests.servers import ThreadServer
from tests.services import Postgres, wait_until

ORDERS = "order,item\n" + "".join(f"{n},{item}\n" for n in range(90) for item in ["ab", "cd", "ef"][n % 3])
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"


@pytest.fixture
def sources(settings, tmp_path, monkeypatch):
    """`orders` trains, and `endless` never ends. Returns the folder in which jobs keep temporary files."""
    settings.home.mkdir(exist_ok=True)
    (settings.home / "orders.csv").write_text(ORDERS)
    (empty := tmp_path / "empty.db").touch()
    toml = f'[orders]\ndata = "orders.csv"\n[endless]\ndata = "sqlite:///{empty}"\nquery = "{ENDLESS}"'
    (settings.home / "sources.toml").write_text(toml)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    return scratch


@contextmanager
def worker(**variables):
    process = psutil.Popen([sys.executable, "-m", "penchant", "worker"], env=os.environ | variables)
    try:
        yield process
    finally:
        if process.poll() is None:
            process.terminate()
        process.wait()


def attempts_of(parent):
    found = []
    for child in parent.children():
        with suppress(psutil.NoSuchProcess):
            found += [child] if "penchant.operations.jobs.attempt" in child.cmdline() else []
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start(installation, data):
    return control.start(installation, JobRequest(kind="baskets", data=data)).id


def reached(installation, job_id, state):
    return wait_until(lambda: (job := control.get(installation, job_id)).state == state and job, 180)


def test_the_embedded_server_takes_an_upload_to_live_offers_by_itself(server):
    upload = server.admin.post("/uploads", files={"file": ("orders.csv", ORDERS)}).json()
    columns = server.admin.get(f"/uploads/{upload['id']}/columns").json()["columns"]
    assert [(column["name"], column["type"]) for column in columns] == [("order", "number"), ("item", "text")]
    assert attempts_of(psutil.Process()) == []
    started = server.admin.post("/jobs", json={"kind": "baskets", "data": upload["id"]})
    assert (started.status_code, started.json()["state"]) == (202, "queued")
    reached(server.installation, 1, "succeeded")
    assert server.admin.get("/jobs", params={"state": "succeeded"}).json()[0]["version"]["live"]
    server.catch_up()
    assert server.decide(cart=["a"])["offers"][0]["item"] == "b"
    wait_until(lambda: not attempts_of(psutil.Process()))
    assert server.admin.delete(f"/uploads/{upload['id']}").status_code == 204
    assert server.admin.get("/uploads").json() == []


def test_cancelling_ends_the_process_and_stopping_the_server_hands_the_job_back(installation, sources):
    with ThreadServer(installation) as server:
        first, second = start(installation, "endless"), start(installation, "endless")
        (process,) = wait_until(lambda: attempts_of(psutil.Process()))
        assert server.admin.post(f"/jobs/{first}/cancel").json()["state"] == "cancelled"
        wait_until(lambda: has_ended(process))
        reached(installation, second, "running")
    assert reached(installation, second, "queued").attempts == 0


def test_the_api_names_what_is_wrong_and_is_for_admins_only(server, sources):
    upload = server.admin.post("/uploads", files={"file": ("orders.csv", ORDERS)}).json()["id"]
    job, nightly = {"kind": "baskets", "data": "orders"}, {"cron": "0 3 * * *"}
    for method, path, body, status, field in [
        ("POST", "/jobs", job | {"kind": "magic"}, 422, "kind"),
        ("POST", "/jobs", job | {"options": {"suport": 1}}, 422, "options.suport"),
        ("POST", "/jobs", job | {"data": "upload-0"}, 404, "data"),
        ("POST", "/uploads", {}, 422, "file"),
        ("GET", f"/jobs/{10**30}", None, 404, None),
        ("PUT", "/schedules/n", {**nightly, "job": job | {"data": upload}}, 422, "data"),
        ("DELETE", "/schedules/n", None, 404, None),
    ]:
        refusal = server.admin.request(method, path, json=body)
        assert (refusal.status_code, refusal.json().get("field")) == (status, field), refusal.text
    assert server.admin.put("/schedules/n", json={**nightly, "job": job}).json()["next_at"].endswith("03:00:00Z")
    assert server.admin.get("/sources").json() == ["endless", "orders"]
    assert "min_support" in server.admin.get("/jobs/kinds").json()["baskets"]["properties"]
    assert server.http.post("/v1/admin/uploads", files={"file": ("a.csv", ORDERS)}).status_code == 403
    assert server.http.get("/v1/admin/jobs").status_code == 403


def test_a_killed_workers_job_is_done_by_the_next(both_storages, installation, sources):
    job_id = start(installation, "endless")
    with worker() as first:
        wait_until(lambda: control.get(installation, job_id).steps, 120)
        (process,) = attempts_of(first)
        first.kill()
        wait_until(lambda: has_ended(process))
    assert list(sources.iterdir()) == []
    (installation.settings.home / "sources.toml").write_text('[endless]\ndata = "orders.csv"')
    upkeep.tend(replace(installation, now=lambda: installation.now() + timedelta(seconds=61)))
    Worker(replace(installation, now=lambda: installation.now() + timedelta(seconds=75))).run_ready()
    job = control.get(installation, job_id)
    assert (job.state, job.attempts, len(models.versions(installation))) == ("succeeded", 2, 1)


def test_a_job_whose_process_is_killed_waits_for_another_attempt(installation, sources):
    job_id, moment = start(installation, "endless"), installation.now()
    running = Worker(replace(installation, now=lambda: moment))
    with ThreadPoolExecutor() as thread:
        done = thread.submit(running.run_ready)
        try:
            wait_until(lambda: control.get(installation, job_id).steps, 120)
            attempts_of(psutil.Process())[0].kill()
            done.result(120)
        finally:
            running.stop()
    job = control.get(installation, job_id)
    assert (job.state, job.attempts) == ("queued", 1)
    assert "killed by signal 9" in job.message


def test_a_worker_stops_an_overlong_job_and_outlives_an_outage(settings, sources):
    with Postgres() as postgres, worker(PENCHANT_DATABASE_URL=postgres.url(), PENCHANT_JOB_HOURS="0.0001") as running:
        installation = Installation.open(settings.model_copy(update={"database_url": postgres.url()}), "tester")
        assert "PENCHANT_JOB_HOURS" in reached(installation, start(installation, "endless"), "failed").message
        postgres.stop()
        postgres.start()
        assert "PENCHANT_JOB_HOURS" in reached(installation, start(installation, "endless"), "failed").message
        running.terminate()
        assert running.wait() == 0
        installation.database.close()


def test_the_command_follows_a_job_with_no_server_up(cli, sources, settings):
    upload = cli.json("jobs", "upload", settings.home / "orders.csv")["id"]
    assert "Commonest" in cli("jobs", "columns", upload).stdout
    job = cli.json("jobs", "start", "baskets", upload, "--min-support", "0.1", "--no-promote", "--follow")
    assert (job["request"]["options"], job["version"]["live"]) == ({"min_support": 0.1}, False)
    assert "succeeded" in cli("jobs", "list").stdout
    cli("jobs", "schedule", "baskets", "weekly", "orders", "--cron", "0 3 * * MON")
    assert "weekly" in cli("jobs", "schedules").stdout
    assert "five fields" in cli("jobs", "schedule", "baskets", "x", "orders", "--cron", "daily", status=2).stderr
    assert "not a path" in cli("jobs", "start", "baskets", "x/" * 200, status=2).stderr


def test_the_server_loads_no_training_library_for_jobs():
    heavy = "{'polars', 'numba', 'xgboost', 'sklearn'}"
    code = f"import sys, penchant.api.jobs, penchant.api.admin.jobs; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
