"""`penchant score`"""

import numpy as np
import polars as pl
import pytest
import shap

from penchant.operations import models
from penchant_models.propensity.boosting import as_dmatrix, load_booster
from tests.models.propensity.visits import simulate

pytestmark = pytest.mark.usefixtures("shared_fits")


@pytest.fixture
def scorer(cli, installation, tmp_path):
    simulate(1500).write_csv(tmp_path / "visits.csv")
    cli("train", "propensity", tmp_path / "visits.csv", "--target", "bought")
    return models.stored(installation, "bought").scorer


def test_cells_come_back_as_they_were_each_row_with_its_own_answer(cli, scorer, tmp_path):
    lines = [
        "ref,STAY,lead,channel,member,segment",
        "007,21,1.50,WEB ,yes,gold",
        "1e3,,NULL,kiosk,0,",
        "NA,3,2,app,no,x",
    ]
    (tmp_path / "in.csv").write_text("\n".join(lines))
    answer = cli.json("score", "bought", tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    header, *written = (line.rsplit(",", 2) for line in (tmp_path / "out.csv").read_text().splitlines())

    assert header == ["ref,STAY,lead,channel,member,input_segment", "score", "segment"]
    assert "input_segment" in answer["notes"][-1]
    for line, (cells, score, segment) in zip(lines[1:], written, strict=True):
        alone = scorer.explain(dict(zip(lines[0].split(","), line.split(","), strict=True)))
        assert (cells, float(score), segment or None) == (line, alone.score, alone.segment)


@pytest.mark.parametrize("block_bytes", [20, 1_000])
def test_scores_line_up_with_an_input_that_has_empty_rows(cli, scorer, tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr("penchant.tables.formats.text.BLOCK_BYTES", block_bytes)
    header, data = "stay,lead,channel,member", [f"{stay},2,app,no" for stay in range(4)]
    lines = [",,,", data[0], "", ",,,", "", ",,,", data[1], "Subtotal,4,,", data[2], header, data[3]]
    (tmp_path / "in.csv").write_text("\n".join([header, *lines, ",,,", "", ""]))
    answer = cli.json("score", "bought", tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    written = [line.rsplit(",", 2) for line in (tmp_path / "out.csv").read_text().splitlines()[1:]]

    assert [cells for cells, _, _ in written] == [line if line in data else ",,," for line in lines]
    assert [bool(score) for _, score, _ in written] == [line in data for line in lines]
    assert answer["rows"] == len(data)


def test_a_file_of_many_batches_keeps_its_order_and_types(cli, scorer, tmp_path):
    parts = [simulate(70_000, seed) for seed in range(3)]
    for number, part in enumerate(parts):
        part.write_parquet(tmp_path / f"in-{number}.parquet")
    cli("score", "bought", tmp_path / "in-*.parquet", "--out", tmp_path / "out.parquet", "--explain")
    scored = pl.read_parquet(tmp_path / "out.parquet")

    assert scored[:, :5].equals(pl.concat(parts))
    assert scored.columns[5:] == [
        "score",
        "segment",
        "shap_base",
        "shap_stay",
        "shap_lead",
        "shap_channel",
        "shap_member",
    ]
    assert all(row["score"] == scorer.explain(row).score for row in scored[::997].to_dicts())


def test_bad_input_leaves_an_earlier_output_alone(cli, scorer, tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("earlier")
    for content, message in [
        ("stay,lead,channel\n3,2,app\n", "no column for: member"),
        ("stay,lead,channel,member\n3,2,app,no\nlong,2,app,no\n", "line 3"),
    ]:
        (tmp_path / "in.csv").write_text(content)
        assert message in cli("score", "bought", tmp_path / "in.csv", "--out", out, status=2).stderr
    assert "bought" in cli("score", "bags", tmp_path / "in.csv", "--out", out, status=2).stderr
    assert out.read_text() == "earlier"


def test_the_input_is_never_written_over(cli, scorer, tmp_path):
    visits = tmp_path / "visits.csv"
    before = visits.read_bytes()
    assert "is the input" in cli("score", "bought", tmp_path / "v*.csv", "--out", visits, status=2).stderr
    assert visits.read_bytes() == before


def test_airline_scores_and_values_are_xgboosts_and_shaps(cli, installation, real_data, tmp_path):
    bookings, out = real_data("airline_bookings.csv"), tmp_path / "out.parquet"
    cli("train", "propensity", bookings, "--target", "wants_extra_baggage", "--name", "bags")
    cli("score", "bags", bookings, "--out", out, "--explain")
    scorer, scored = models.stored(installation, "bags").scorer, pl.read_parquet(out)[::25]
    columns = [
        pl.col(f.name).replace_strict(f.levels, range(len(f.levels)), default=len(f.levels)) if f.levels else f.name
        for f in scorer.schema.features
    ]
    rows = pl.read_csv(bookings, encoding="latin-1")[::25].select(columns)
    booster, matrix = load_booster(scorer), as_dmatrix(scorer.schema, rows.to_numpy())

    np.testing.assert_allclose(scored["score"], booster.predict(matrix), atol=1e-6)
    ours = scored.select(f"shap_{name}" for name in scorer.features)
    np.testing.assert_allclose(ours, shap.TreeExplainer(booster).shap_values(matrix), atol=1e-5)
