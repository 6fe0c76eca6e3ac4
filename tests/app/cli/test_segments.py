"""Segments' titles, and what retraining says of their audiences."""

import polars as pl

from penchant.operations import site
from penchant_models.audiences.rule import Rule
from tests.browser import signed_in_client
from tests.models.propensity.visits import simulate
from tests.shop import Shop, audience


def test_a_title_given_in_any_interface_lasts_and_leaves_the_name_alone(cli, installation, server, tmp_path):
    simulate().write_csv(path := tmp_path / "visits.csv")
    train = ["train", "propensity", path, "--target", "bought", "--segments", 2]
    assert [(each["name"], each["title"]) for each in cli.json(*train)["segments"]] == [
        ("high-stay", "Stay 15+"),
        ("low-stay", "Stay under 15"),
    ]
    Shop(installation).site([audience("best", "segment.bought", "in", ["high-stay"])])

    cli("segments", "rename", "bought", "stay 15+", " Long  <b>stays</b>")
    assert "Long <b>stays</b>" in cli(*train).stdout
    assert "already called" in cli("segments", "rename", "bought", "low-stay", "long <b>stays</b>", status=2).stderr
    assert "90 characters" in cli("segments", "rename", "bought", "low-stay", "x" * 91, status=2).stderr
    assert server.admin.patch("/models/bought/segments/mid-stay", json={"title": "x"}).status_code == 404
    assert server.admin.patch("/models/bought/segments/low-stay", json={"title": "Short"}).json()["title"] == "Short"
    cli("export", "bought", "--out", tmp_path / "segments.csv")
    assert pl.read_csv(tmp_path / "segments.csv")["title"].to_list() == ["Long <b>stays</b>", "Short"]

    console = signed_in_client(server)
    assert console.post("/models/bought/segments/low-stay/title", data={"title": ""}).is_success
    page = console.get("/models/bought").text
    assert "<h3>Long &lt;b&gt;stays&lt;/b&gt;</h3>" in page
    assert "<h3>Stay under 15</h3>" in page
    server.catch_up()
    decision = server.decide(features={"stay": 20, "channel": "web", "member": True})
    assert (decision["propensity"]["bought"]["segment"], "best" in decision["audiences"]) == ("high-stay", True)


def test_an_audience_that_lapses_is_not_said_to_have_lost_a_segment_that_is_still_there(installation):
    rule = Rule.model_validate(audience("", "stay", ">", 14)["rule"])
    with installation.database.write() as connection:
        site.follow_segments(connection, "bags", {"kept": rule, "lost": rule})
        kept, lost = site.follow_segments(connection, "bags", {}, ["kept"])
    assert kept.startswith("The audience bags-kept is gone. The segment kept is still there, but no longer")
    assert lost == "The audience bags-lost is gone. This version has no such segment."
