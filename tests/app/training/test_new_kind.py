"""A kind of model is a report and a trainer."""

import io
from types import SimpleNamespace

import polars as pl
import pytest

import penchant
from penchant.domain.jobs import JobRequest
from penchant.domain.kinds import KINDS, Kind
from penchant.domain.versions import Gate
from penchant.operations.jobs import control, uploads
from penchant.operations.jobs.attempt import attempt
from penchant.training.kinds import TRAINERS
from penchant.training.run import Trained
from penchant.training.trainer import Trainer
from penchant_models.config import Strict
from penchant_models.report import Report
from penchant_models.summary import Note
from tests.app.operations.test_jobs import claim
from tests.browser import signed_in_client
from tests.servers import ThreadServer


class Options(Strict):
    column: str


class Total(Report):
    total: float

    def headline(self):
        return self.model_dump()

    def summarise(self):
        return [Note(f"It adds up to {self.total:g}.")]

    def in_a_line(self):
        return f"{self.total:g} in all"


class ToyTrainer(Trainer):
    kind, options = Kind("toy", "Add up a column.", lambda: Total), Options

    def train(self, run):
        numbers = run.table.read({run.options.column: "number"})
        total = numbers.sum().item()
        return Trained(
            Gate(passed=total > 0, reason="A total must be positive."), Total(total=total), rows={"n": numbers}
        )

    def outcome(self, model):
        return model.origin.options["column"]

    def load(self, model):
        return SimpleNamespace(report=model.report)

    def exports(self):
        return {"numbers": lambda model: [model.rows("n")]}


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setitem(KINDS, "toy", ToyTrainer.kind)
    monkeypatch.setitem(TRAINERS, "toy", ToyTrainer())


def test_a_new_kind_gets_all_that_is_shared_from_its_trainer_alone(toy, cli, installation, tmp_path):
    (data := tmp_path / "data.csv").write_text("gain,loss\n3,-1\n4,-2\n")
    assert cli.json("train", "toy", data, "--column", "gain")["total"] == 7
    assert "must be positive" in cli("train", "toy", data, "--column", "loss", "--json", status=3).stderr
    assert "cannot be compared" in cli.json("train", "toy", data, "--column", "gain", "--unattended")["waiting"]
    assert "cannot be trained from the journal" in cli("models", "retrain", "toy", status=2).stderr

    upload = uploads.save(installation, "more.csv", io.BytesIO(b"gain,loss\n5,0\n6,0\n"))
    job = control.start(installation, JobRequest(kind="toy", data=upload.id, options={"column": "gain"}))
    attempt(installation, claim(installation, job.id), tmp_path)
    assert cli.json("models", "show", "toy")["total"] == penchant.load("toy").report.total == 11
    assert cli.json("models", "rollback", "toy")["version"] == 1

    cli("export", "toy", "--out", tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["gain"].to_list() == [3, 4]
    cli("report", "toy", "--out", tmp_path / "report.html")
    assert "It adds up to 7." in (tmp_path / "report.html").read_text("utf-8")
    with ThreadServer(installation) as server:
        server.catch_up()
        assert server.engine.watcher.snapshot.versions == {"toy": 1}
        console = signed_in_client(server)
        assert "It adds up to 7." in console.get("/models/toy").text
        for page in "/models", "/models/toy/versions", "/jobs", f"/jobs/{job.id}", f"/start/{upload.id}?kind=toy":
            assert console.get(page).status_code == 200, page
