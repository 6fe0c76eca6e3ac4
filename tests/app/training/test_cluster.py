"""--cluster, on a real scheduler with two worker processes. What one machine gives is the expected answer."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from penchant.domain.errors import Unavailable
from penchant.domain.reading import ReadOptions
from penchant.operations import models, training
from penchant.tables import cluster as connecting
from penchant.tables.files import find_files
from penchant.training.baskets import train as train_baskets
from penchant.training.kinds import TRAINERS
from penchant_models.propensity import sampling
from tests.clusters import Dask, object_store
from tests.services import free_port, wait_until


@pytest.fixture(scope="module")
def store():
    with object_store() as store:
        yield store


@pytest.fixture(scope="module")
def running(store):
    with Dask() as dask:
        yield dask


@pytest.fixture
def dask(running):
    running.mend()
    return running


def in_files(frame, folder, ending, count=3):
    folder.mkdir()
    for number, part in enumerate(frame.iter_slices(len(frame) // count + 1)):
        (part.write_csv if ending == "csv" else part.write_parquet)(folder / f"part-{number}.{ending}")
    return folder


@pytest.fixture(scope="module")
def lines():
    """Shuffled, so that every order and customer is spread over the files."""
    random, orders = np.random.default_rng(0), 6_000
    customer = random.integers(0, 900, orders)
    day = np.minimum(customer % 300 + random.exponential(90, orders).astype(int), 500)
    order = np.repeat(np.arange(orders), random.integers(1, 6, orders))
    item = (order % 6 * 5 + random.geometric(0.35, len(order))) % 40
    frame = pl.DataFrame(
        {
            "order": order,
            "customer": [f"c{number}" for number in customer[order]],
            "date": np.datetime64("2025-01-01") + day[order],
            "item": [random.choice(["sku", "SKU"]) + str(number) for number in item],
            "description": [f"thing {n}{'s' * ((n + at) % 2)}" for at, n in enumerate(item)],
            "quantity": np.where(random.random(len(order)) < 0.03, -1, 1 + item % 3),
            "price": np.round(2 + item * 0.37 + customer[order] % 7, 2),
            "country": np.array(["FR", "DE", "UK"])[order % 3],
        }
    )
    return frame.sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture(scope="module")
def visits():
    random, rows = np.random.default_rng(1), 12_000
    stay, party, route = random.gamma(2, 5, rows).round(2), random.integers(1, 6, rows), random.integers(0, 8, rows)
    odds = np.exp(-2.5 + 0.2 * stay + (party > 2) - 1.5 * (route % 3 == 0))
    return pl.DataFrame(
        {
            "visitor": [f"v{number // 2}" for number in range(rows)],
            "day": np.datetime64("2025-01-01") + np.arange(rows) // 40,
            "stay": stay,
            "party": party,
            "route": [f"r{number}" for number in route],
            "bag": random.random(rows) < odds / (1 + odds),
        }
    ).sample(fraction=1, shuffle=True, seed=0)


def both_ways(cli, installation, dask, *arguments):
    """The version that one machine trains, and the cluster's."""
    cli("train", *arguments, "--name", "here")
    cli("train", *arguments, "--name", "there", "--cluster", dask.address)
    return [models.stored(installation, name, None) for name in ("here", "there")]


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, inner in entries for at, leaf in leaves(inner, f"{path}/{key}").items()}


def assert_same_reports(here, there):
    expected, found = (leaves(version.report.model_dump(mode="json")) for version in (here, there))
    near = {at: pytest.approx(leaf, rel=1e-9) for at, leaf in expected.items() if isinstance(leaf, float)}
    assert found == expected | near


def assert_same_baskets(here, there, exact=True):
    assert here.report.rules
    for table in ("rules", "itemsets", "items"):
        assert_frame_equal(here.rows(table), there.rows(table), check_exact=exact, rel_tol=1e-9)
    assert here.scorer.save().to_bytes() == there.scorer.save().to_bytes() or not exact
    kept = [version.rows("baskets").with_columns(pl.col("codes").list.sort()).rows() for version in (here, there)]
    assert sorted(kept[0]) == sorted(kept[1])
    assert_same_reports(here, there)


@pytest.mark.parametrize(
    ("ending", "options", "exact"),
    [
        ("csv", [], True),
        (
            "parquet",
            ["--min-support", 0.012, "--condition", "country", "--condition", "month", "--ignore", "thing 3*"],
            True,
        ),
        ("parquet", ["--min-support", 0.015, "--half-life-days", 200, "--until", "2026-01-01"], False),
    ],
)
def test_rules_equal_those_of_one_machine(cli, installation, dask, lines, tmp_path, ending, options, exact):
    versions = both_ways(cli, installation, dask, "baskets", in_files(lines, tmp_path / "lines", ending), *options)
    assert versions[0].report.held_out
    assert_same_baskets(*versions, exact)


@pytest.mark.parametrize("layout", ["lines", "matrix"])
def test_so_do_those_of_the_other_layouts(cli, installation, dask, tmp_path, layout):
    ticks = np.random.default_rng(0).random((1500, 7)) < np.repeat([[0.2], [0.7], [0.4]], 500, axis=0)
    ticks[:, 0] |= ~ticks.any(axis=1)
    if layout == "matrix":
        data = in_files(pl.DataFrame(ticks), tmp_path / "data", "parquet")
    else:
        (data := tmp_path / "data").mkdir()
        for name, rows in zip("abc", np.split(ticks, 3), strict=True):
            (data / name).write_text("".join(",".join(f"i{at}" for at in np.flatnonzero(row)) + "\n" for row in rows))
    assert_same_baskets(*both_ways(cli, installation, dask, "baskets", data, "--layout", layout, "--min-support", 0.1))


def test_too_many_itemsets_get_the_same_refusal(cli, dask, lines, tmp_path):
    arguments = ["train", "baskets", in_files(lines, tmp_path / "lines", "csv"), "--min-support", 0.01]
    here, there = (cli(*arguments, "--max-itemsets", 20, *more, status=2) for more in ([], ["--cluster", dask.address]))
    assert "would fit" in here.stderr
    assert there.stderr.splitlines()[-1] == here.stderr.splitlines()[-1]


def test_a_version_too_large_to_keep_its_baskets_says_so(cli, dask, lines, tmp_path, monkeypatch):
    monkeypatch.setattr(train_baskets, "MOST_KEPT_LINES", 100)
    cli(
        "train", "baskets", in_files(lines, tmp_path / "lines", "csv"), "--min-support", 0.02, "--cluster", dask.address
    )
    assert "no prospects" in cli("baskets", "companions", "--item", "sku1", status=2).stderr


def values_of(cli, name, tmp_path):
    cli("export", name, "--out", tmp_path / "values.parquet")
    return pl.read_parquet(tmp_path / "values.parquet").sort("customer_id")


@pytest.mark.parametrize(
    "options",
    [[], ["--model", "pareto", "--discount-rate", 0.1], ["--model", "subscription", "--retention", 0.8]],
    ids=["default", "pareto", "subscription"],
)
def test_values_equal_those_of_one_machine(cli, installation, dask, lines, tmp_path, monkeypatch, options):
    monkeypatch.setattr(connecting, "FETCHED_ROWS", 200)
    assert_same_reports(
        *both_ways(cli, installation, dask, "clv", in_files(lines, tmp_path / "lines", "csv"), *options)
    )
    here, there = (values_of(cli, name, tmp_path) for name in ("here", "there"))
    assert len(here) > 800
    assert_frame_equal(here, there, rel_tol=1e-9)


@pytest.mark.parametrize("kind", ["clv", "baskets", "propensity"])
def test_erased_people_stay_out(cli, installation, dask, lines, visits, tmp_path, kind):
    data, erased, kept = (visits.head(2_000), *visits["visitor"][:2]) if kind == "propensity" else (lines, "c7", "c8")
    options = {"propensity": ["--target", "bag", "--id", "visitor", "--depth", 1, "--segments", 2]}
    options["baskets"] = ["--min-support", 0.02]
    cli("customers", "erase", erased)
    with patch("penchant.training.erased.clean_draft"):  # Which would hide a worker that read them.
        done = cli.json(
            "train",
            kind,
            in_files(data, tmp_path / "data", "csv"),
            *options.get(kind, []),
            "--name",
            "there",
            "--cluster",
            dask.address,
        )
    assert "Left out the rows of people who were erased." in done["notes"]
    version = models.stored(installation, "there", None)
    rows = (
        values_of(cli, "there", tmp_path) if kind == "clv" else version.rows({"baskets": "baskets"}.get(kind, "sample"))
    )
    assert (erased in rows["customer_id"], kept in rows["customer_id"]) == (False, True)


@pytest.mark.parametrize("split", [["--drop", "visitor"], ["--id", "visitor", "--time", "day"]], ids=["random", "time"])
def test_trees_learn_from_all_rows_and_segments_from_a_sample(
    cli, installation, dask, visits, tmp_path, monkeypatch, split
):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 3_000)
    data = in_files(visits, tmp_path / "visits", "parquet")
    here, there = both_ways(
        cli, installation, dask, "propensity", data, "--target", "bag", "--depth", 2, "--segments", 2, *split
    )
    sample = there.rows("sample")
    learned = int(there.report.notes[0].split()[4].replace(",", ""))
    assert 2_700 < len(sample) < 3_300
    assert "of the 12,000 rows" in there.report.notes[0]
    assert f"a sample of {len(sample):,} rows" in there.report.notes[0]
    assert learned == 12_000
    if "--id" in split:
        assert (sample["customer_id"].value_counts()["count"] == 2).all()
    held_out = here.rows("sample").filter(split="held_out")
    aucs = [auc_of(version, held_out) for version in (here, there)]
    assert here.report.quality.auc.value < aucs[0] < here.report.quality.auc.high
    assert aucs[1] == pytest.approx(aucs[0], abs=0.005)


def auc_of(version, rows):
    from sklearn.metrics import roc_auc_score

    from penchant_models.propensity.batch import score

    return roc_auc_score(rows["outcome"], score(version.scorer, rows["features"].struct.unnest()).scores)


def test_object_storage_is_trained_on_and_scored_into(cli, installation, dask, store, visits, tmp_path):
    for (route,), rows in visits.partition_by("route", as_dict=True, include_key=False).items():
        with store.open(f"shop/visits/route={route}/part-0.parquet", "wb") as stream:
            rows.write_parquet(stream, row_group_size=600)
    store.pipe_file("shop/visits/_SUCCESS", b"")
    options = ["--target", "bag", "--depth", 2, "--segments", 2]
    here, there = both_ways(cli, installation, dask, "propensity", "s3://shop/visits/", *options)
    assert {feature.name for feature in there.report.features} == {"stay", "party", "route"}
    assert there.report.split == here.report.split
    assert there.report.quality.auc.value == pytest.approx(here.report.quality.auc.value, abs=0.005)

    cli("score", "there", "s3://shop/visits/*/*.parquet", "--out", "s3://shop/whole.parquet")
    cli("score", "there", "s3://shop/visits", "--out", "s3://shop/scored", "--cluster", dask.address)
    marker, *parts = store.find("shop/scored")
    assert (marker, len(parts)) == ("shop/scored/_SUCCESS", 8)
    scored = pl.concat(pl.read_parquet(store.cat_file(part)) for part in parts)
    assert_frame_equal(scored, pl.read_parquet(store.cat_file("shop/whole.parquet")), check_exact=True)
    assert_frame_equal(scored.select(visits.columns), visits, check_row_order=False)


def test_text_in_object_storage_reads_as_it_does_on_disk(cli, installation, dask, store, lines, tmp_path):
    store.put(str(in_files(lines, tmp_path / "lines", "csv")), "shop/lines", recursive=True)
    cli("train", "clv", tmp_path / "lines", "--name", "here")
    cli("train", "clv", "s3://shop/lines/part-*.csv", "--name", "there", "--cluster", dask.address)
    assert_frame_equal(*(values_of(cli, name, tmp_path) for name in ("here", "there")), rel_tol=1e-9)
    for missing in ("s3://shop/nothing", "s3://nothing/lines"):
        assert missing in cli("train", "clv", missing, status=2).stderr
    assert "secret" not in cli("train", "clv", "s3://me:secret@shop/lines", status=2).stderr


def test_a_store_that_fails_during_a_read_is_not_taken_for_a_damaged_file(store):
    store.pipe_file("shop/gone.csv", b"a,b\n" * 100_000)
    [file] = find_files("s3://shop/gone.csv", None)
    with pytest.raises(Unavailable, match="stopped answering"), file.open() as stream:  # noqa: PT012
        store.rm("shop/gone.csv")
        stream.read()


@pytest.fixture
def bags(installation):
    from tests.shop import Shop

    Shop(installation).propensity()
    rows = range(300)
    return pl.DataFrame({"stay": rows, "party": 2, "channel": "Web", "trip_days": 3, "views": 1, "code": rows})


def test_scored_parts_agree_on_types_that_only_a_late_file_shows(cli, dask, bags, tmp_path):
    data = in_files(bags, tmp_path / "visits", "csv")
    with (data / "part-2.csv").open("a") as last:
        last.write("1.5,2,App,3,1,007\n")
    cli("score", "bags", data, "--explain", "--out", tmp_path / "whole.parquet")
    done = cli.json("score", "bags", data, "--explain", "--out", tmp_path / "parts.parquet", "--cluster", dask.address)
    assert done["rows"] == 301
    assert_frame_equal(
        *(pl.read_parquet(tmp_path / f"{name}.parquet") for name in ("parts", "whole")), check_exact=True
    )
    again = cli("score", "bags", data, "--out", tmp_path / "whole.parquet", "--cluster", dask.address, status=2)
    assert "there already" in again.stderr


def test_a_bad_row_is_named_and_leaves_no_parts(cli, dask, bags, tmp_path):
    data = in_files(bags, tmp_path / "visits", "csv")
    with (data / "part-1.csv").open("a") as middle:
        middle.write("1,2,App,3,1,5,surplus\n")
    refused = cli("score", "bags", data, "--out", tmp_path / "parts.csv", "--cluster", dask.address, status=2)
    assert "Line 103 of part-1.csv" in refused.stderr
    assert not list(tmp_path.glob("parts.csv/*"))


def test_mistakes_about_the_cluster_are_named(cli, lines, tmp_path, monkeypatch):
    arguments = ["train", "clv", in_files(lines, tmp_path / "lines", "csv"), "--cluster"]
    monkeypatch.setattr(connecting, "CONNECT_SECONDS", 0.2)
    assert "No Dask scheduler answered" in cli(*arguments, f"tcp://127.0.0.1:{free_port()}", status=1).stderr
    assert "such as tcp://" in cli(*arguments, "", status=2).stderr
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[dask]'" in cli(*arguments, "tcp://127.0.0.1:1", status=2).stderr


def test_a_cluster_with_another_release_is_refused(cli, dask, lines, tmp_path, monkeypatch):
    here = os.getpid()
    monkeypatch.setattr(connecting, "version", lambda package: "1" if os.getpid() == here else "2")
    refused = cli("train", "clv", in_files(lines, tmp_path / "lines", "csv"), "--cluster", dask.address, status=2)
    assert "needs penchant 1, as here, but the scheduler has 2" in refused.stderr


@pytest.mark.parametrize("kind", ["propensity", "baskets", "clv"])
def test_no_option_that_the_api_takes_names_a_cluster(kind):
    assert (
        "cluster"
        not in TRAINERS[kind].options.model_fields | training.Publishing.model_fields | ReadOptions.model_fields
    )


def train(installation, dask, kind, data, name, **options):
    options, publishing = TRAINERS[kind].options(**options), training.Publishing(name=name)
    training.train(installation, kind, str(data), ReadOptions(), options, publishing, dask.address)
    return models.stored(installation, name, None)


def test_a_killed_worker_changes_no_value(cli, installation, dask, lines, tmp_path):
    data = in_files(lines, tmp_path / "lines", "parquet")
    cli("train", "clv", data, "--name", "here")

    def kill(step):
        if step == "Checking on a holdout":
            holding = dask.client.has_what()
            max(dask.workers, key=lambda worker: len(holding[f"tcp://127.0.0.1:{worker.port}"])).stop()

    train(replace(installation, progress=kill), dask, "clv", data, "there")
    assert len(dask.client.nthreads()) == 1
    assert_frame_equal(*(values_of(cli, name, tmp_path) for name in ("here", "there")), rel_tol=1e-9)


def test_a_worker_killed_among_the_trees_is_a_clear_failure(
    cli, installation, dask, bags, visits, tmp_path, monkeypatch
):
    monkeypatch.setattr("penchant.training.propensity.cluster.JOIN_SECONDS", 10)
    data, live = in_files(visits, tmp_path / "visits", "parquet"), models.stored(installation, "bags", None).version
    with ThreadPoolExecutor() as pool:
        job = pool.submit(train, installation, dask, "propensity", data, "bags", target="bag")
        wait_until(lambda: job.done() or "_grow_share-" in str(dask.client.processing()), 120)
        dask.workers[0].stop()
        with pytest.raises(Unavailable, match="othing was changed"):
            job.result(120)
    assert models.stored(installation, "bags", None).version == live
    assert dask.client.submit(sum, [1, 2]).result(60) == 3, "the other worker is still waiting for the lost one"
