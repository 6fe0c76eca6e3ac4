"""A kind of model is one folder and one line in a list."""

import io

import polars as pl
import pytest

import penchant.training
from penchant.domain.jobs import JobRequest
from penchant.domain.kinds import KINDS, Kind
from penchant.operations.jobs import control, uploads
from penchant.operations.jobs.attempt import attempt
from tests.app.operations.test_jobs import claim
from tests.browser import signed_in_client
from tests.servers import ThreadServer

FOLDER = {
    "options": """
from penchant_models.config import Strict

class Options(Strict):
    column: str
""",
    "summary": """
from penchant.domain.summary import Note
from penchant_models.config import Strict

class Report(Strict):
    total: float

def headline(report):
    return report.model_dump()

def summarise(report):
    return [Note(f"It adds up to {report.total:g}.")]
""",
    "train": """
from penchant.domain.versions import Gate
from penchant.training.run import Trained
from penchant.training.toy.summary import Report

def train(run):
    numbers = run.table.read({run.options.column: "number"})
    total = numbers.sum().item()
    return Trained(Gate(passed=total > 0, reason="A total must be positive."), Report(total=total), rows={"n": numbers})
""",
    "export": """
EXPORTS = {"numbers": lambda model: [model.rows("n")]}
""",
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    for module, source in FOLDER.items():
        (tmp_path / "toy" / f"{module}.py").write_text(source)
    monkeypatch.setattr(penchant.training, "__path__", [*penchant.training.__path__, str(tmp_path)])
    monkeypatch.setitem(KINDS, "toy", Kind("toy", "Add up a column."))


def test_a_new_kind_gets_all_that_is_shared_from_its_folder_alone(toy, cli, installation, tmp_path):
    (data := tmp_path / "data.csv").write_text("gain,loss\n3,-1\n4,-2\n")
    assert cli.json("train", "toy", data, "--column", "gain")["total"] == 7
    assert "must be positive" in cli("train", "toy", data, "--column", "loss", "--json", status=3).stderr
    assert "cannot be compared" in cli.json("train", "toy", data, "--column", "gain", "--unattended")["waiting"]
    assert "cannot be trained from the journal" in cli("models", "retrain", "toy", status=2).stderr

    upload = uploads.save(installation, "more.csv", io.BytesIO(b"gain,loss\n5,0\n6,0\n"))
    job = control.start(installation, JobRequest(kind="toy", data=upload.id, options={"column": "gain"}))
    attempt(installation, claim(installation, job.id), tmp_path)
    assert cli.json("models", "show", "toy")["total"] == 11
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
