"""What holds for every kind of model. A kind's tests inherit `KindSuite`, and say what to fit and what to ask."""

import shutil
import sqlite3
from contextlib import closing
from html import escape
from typing import ClassVar

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import penchant
from penchant.domain.kinds import KINDS
from penchant.domain.settings import Settings
from penchant.operations import models, people
from penchant.operations.installation import Installation
from penchant.training.kinds import TRAINERS
from penchant_models.saved import Saved
from penchant_models.summary import Facts, Grid
from tests.journals import train

PERSON = "person-0007"
"""An id that the data of a kind with customers must hold."""


class KindSuite:
    """Two fits serve all its tests: one through the service, and one through the library on shuffled rows."""

    kind: ClassVar[str]
    options: ClassVar[dict]

    def data(self):
        """A small Polars frame to learn from."""
        raise NotImplementedError

    def fit(self, data):
        """The library's model of the data, with `options`."""
        raise NotImplementedError

    def answers(self, model):
        """What a fitted model says to some questions, as a frame."""
        raise NotImplementedError

    @pytest.fixture(scope="class")
    @classmethod
    def fitted(cls):
        suite = cls()
        return suite.fit(suite.data().sample(fraction=1, shuffle=True, seed=0))

    @pytest.fixture(scope="class")
    @classmethod
    def trained_home(cls, tmp_path_factory):
        settings = Settings(home=tmp_path_factory.mktemp(cls.kind) / "home", database_url=None, redis_url=None)
        installation = Installation.open(settings, "tester")
        with closing(installation.database):
            assert train(installation, cls.kind, cls().data(), {"name": "own"}, **cls.options).version.live
        return settings.home

    @pytest.fixture
    def settings(self, trained_home, _own_installation):
        shutil.copytree(trained_home, Settings().home)
        return Settings()

    def test_a_stored_version_answers_as_a_fit_of_the_same_rows_in_another_order(self, fitted, settings):
        loaded = penchant.load("own")
        assert (type(loaded), type(loaded.report)) == (type(fitted), type(fitted.report))
        assert len(self.answers(fitted)) > 1
        assert_frame_equal(self.answers(loaded), self.answers(fitted), abs_tol=1e-9, rel_tol=1e-7)
        assert loaded.report.in_a_line() == fitted.report.in_a_line()

    def test_what_is_saved_comes_back_whole(self, fitted):
        kind = KINDS[self.kind]
        assert kind.report().model_validate_json(fitted.report.model_dump_json()) == fitted.report
        if kind.scorer:
            saved = fitted.scorer.save().to_bytes()
            assert kind.load_scorer(Saved.from_bytes(saved)).save().to_bytes() == saved

    def test_an_erased_customer_is_in_no_part_or_table_and_the_version_still_opens(self, installation):
        assert _mentions(installation, PERSON) == (PERSON in self.data().write_csv())
        people.erase(installation, "customer", [PERSON])
        assert not _mentions(installation, PERSON)
        assert len(self.answers(penchant.load("own"))) > 1

    def test_every_table_is_exported_with_rows(self, cli, settings, tmp_path):
        for table in TRAINERS[self.kind].exports():
            said = cli.json("export", "own", "--table", table, "--out", out := tmp_path / f"{table}.csv")
            assert said["rows"] == len(pl.read_csv(out, infer_schema=False)) > 0, table

    def test_the_report_reads_alike_in_a_terminal_a_file_python_and_a_notebook(self, cli, settings, tmp_path):
        model = penchant.load("own")
        cli("report", "own", "--out", page := tmp_path / "report.html")
        titles = [block.title for block in model.report.summarise() if isinstance(block, Facts | Grid)]
        titles = [title for title in titles if "⟨" not in title]
        assert titles
        for shown in cli("models", "show", "own").stdout, repr(model.report), str(model.report):
            assert [title for title in titles if title not in shown] == []
            assert len(shown) < 10_000
        for shown in page.read_text("utf-8"), model._repr_html_():
            assert [title for title in titles if escape(title, quote=False) not in shown] == []
            assert PERSON not in shown
        assert len(repr(model)) < 100


def _mentions(installation, text):
    """Whether the text is in any table, or in any frame that is kept with the model."""
    model = models.stored(installation, "own")
    with closing(sqlite3.connect(installation.database.engine.url.database)) as database:
        dump = "\n".join(database.iterdump())
        parts = [part for (part,) in database.execute("SELECT DISTINCT part FROM version_parts")]
    kept = [
        model.rows(part[5:]).write_json() if part.startswith("rows/") else repr(model.file(part))
        for part in parts
        if part != "scorer" or model.kind.scorer
    ]
    return text in dump + "".join(kept)
