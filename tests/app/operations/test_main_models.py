"""Adding a model changes nothing else, and a model's name is checked before any work is done."""

import io
from dataclasses import replace
from datetime import timedelta

import pytest

from penchant.domain.errors import Conflict
from penchant.domain.experiments import Design
from penchant.domain.jobs import JobRequest
from penchant.domain.names import checked_name, with_suffix
from penchant.operations import models, site
from penchant.operations.experiments import lifecycle, readouts
from penchant.operations.jobs import control, uploads
from penchant.storage.exposures import exposures
from penchant_models.errors import PenchantError
from tests.browser import signed_in_client
from tests.journals import train, visits
from tests.shop import Shop, audience


def test_the_value_bin_stays_with_the_model_that_went_live_first(both_storages, server, shop, installation):
    shop.value_bins({"ann": "high"}, "retail")
    shop.site([audience("best", "customer.value_bin", "in", ["high"])])
    shop.value_bins({"bob": "low"}, "cdnow")
    shop.value_bins({"ann": "high"}, "retail")
    decision = server.decide(customer_id="ann")
    assert decision["customer"] == {"value_bin": "high", "value_bins": {"retail": "high", "cdnow": None}}
    assert decision["audiences"] == ["best"]

    with pytest.raises(Conflict, match="the audience 'best'"):
        models.delete(installation, "retail")
    shop.site([audience("best", "customer.value_bin.CDNOW", "in", ["high"])])
    with pytest.raises(Conflict, match="the audience 'best'"):
        models.delete(installation, "cdnow")
    models.delete(installation, "retail")


def test_a_breakdown_goes_by_the_main_models_or_the_one_chosen(both_storages, server, shop, installation):
    people = [f"c{number}" for number in range(24)]
    shop.propensity("seats", "seat")
    shop.value_bins(dict.fromkeys(people[::2], "high"), "retail")
    shop.propensity("a.bag", "bag")
    shop.value_bins(dict.fromkeys(people[::3], "low"), "cdnow")
    shop.slot()
    arms = [{"name": "control"}, {"name": "new", "content": {"text": "New"}}]
    lifecycle.save(installation, Design(name="test", placement="slot", arms=arms))
    lifecycle.start(installation, "test")
    server.catch_up()
    segments = {"seats": set(), "a.bag": set()}
    for number, person in enumerate(people):
        features = {"stay": 2 + number % 2 * 25, "party": 1 + number % 3 * 2, "channel": "web"}
        decision = server.decide(placement="slot", visitor_id=person, customer_id=person, features=features)
        for name, answer in decision["propensity"].items():
            segments[name].add(answer["segment"])
    later = replace(installation, now=lambda: installation.now() + timedelta(days=2))

    def levels(model=None):
        breakdown = readouts.read(later, "test", model).breakdown
        return [{each.level for each in breakdown if each.by == by} - {"(none)"} for by in ("segment", "value_bin")]

    assert segments["seats"] != segments["a.bag"]
    assert levels() == levels("seats") == [segments["seats"], {"high"}]
    assert levels("a.bag") == [segments["a.bag"], {"high"}]
    assert levels("cdnow") == [segments["seats"], {"low"}]
    console = signed_in_client(server)
    assert '<option value="a.bag" selected>' in console.get("/live/results?by=segment&model=a.bag").text
    assert console.get("/experiments/test/readout?model=a.bag").status_code == 200

    lifecycle.stop(later, "test")
    assert levels("cdnow")[1] == {"low"}
    with installation.database.write() as connection:
        connection.execute(exposures.delete())
    with pytest.raises(Conflict, match="only its stored breakdown"):
        levels("cdnow")


@pytest.mark.parametrize(
    ("asked", "fault"),
    [
        ({"kind": "propensity", "options": {"target": "bought/not"}}, "cannot be a name.*Name the model with `name`"),
        ({"kind": "propensity", "options": {"target": "x" * 129}}, "1 to 128"),
        ({"kind": "baskets", "name": "retail"}, "is a clv model"),
        ({"kind": "clv", "name": "Retail"}, "too like the model 'retail'"),
        ({"kind": "baskets", "name": "best-sellers"}, "a source of offers already"),
    ],
)
def test_a_name_that_cannot_be_used_is_refused_before_the_job_is_queued(installation, asked, fault):
    Shop(installation).value_bins({"ann": "high"}, "retail")
    upload = uploads.save(installation, "data.csv", io.BytesIO(b"a,b\n1,2\n"))
    with pytest.raises(PenchantError, match=fault):
        control.start(installation, JobRequest(data=upload.id, **asked))
    assert control.latest(installation) == []


def test_names_that_are_made_from_long_ones_are_valid_and_distinct():
    long = ["a b." * 31 + end for end in ("1", "2", "1234")]
    made = {checked_name(with_suffix(name, suffix)) for name in long for suffix in ("-top-10", "-" + "s" * 44)}
    assert len(made) == 6
    assert with_suffix("bags", "-top-10") == "bags-top-10"


def test_a_model_with_the_longest_name_goes_live_with_its_audiences(installation):
    name = "a b." * 32
    assert train(
        installation, "propensity", visits(1000), {"name": name}, target="bag", depth=2, segments=2
    ).version.live
    assert [each.model for each in site.current(installation).audiences] == [name]
