import numpy as np
import pytest

from penchant.domain.experiments import Experiment
from penchant.domain.placements import Placement
from penchant.domain.shipping import shipped
from penchant.serving.choice import in_holdback, treat
from penchant.serving.feedback import learning_weight
from penchant.serving.snapshot import LivePlacement

EXPERIENCES = [{"name": "pitch", "audience": "keen", "content": {"page": "pitch"}}, {"name": "usual"}]
PLACEMENT = Placement(name="slot", experiences=EXPERIENCES, holdback=0.2)
ARMS = [{"name": "control"}, {"name": "bold", "content": {"page": "bold"}, "weight": 3}]
RUNNING = {"state": "running", "traffic": 0.5}
SHIPPED = {"state": "shipped", "shipment": {"winner": "bold", "holdback": 0.1, "at": "2027-01-01T00:00Z"}}
EVERYWHERE = {"state": "shipped", "shipment": SHIPPED["shipment"] | {"ended_at": "2027-01-02T00:00Z"}}


def seen(audiences, experiment=None, *, known=True):
    """What each of many visitors was shown, and their weight."""
    design = {"id": 1, "client_code": "shop", "name": "test", "placement": "slot", "arms": ARMS}
    test, placement = experiment and Experiment(**design, **experiment), PLACEMENT
    if test and test.shipment:
        test, placement = shipped(test, test.shipment, placement)
    live = LivePlacement(placement, (test,) if test and test.open_bands else (), (), offer_rules=())
    for number in range(6000):
        visitor = f"v{number}" if known else None
        held = in_holdback(PLACEMENT, "shop", f"v{number}")
        treatment = treat(live, audiences, held, lambda experiment, visitor=visitor: experiment.enrol(visitor))
        yield treatment.content, learning_weight(live, audiences, treatment, visitor)


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("audiences", [["keen"], ["tested"], ["keen", "tested"]])
@pytest.mark.parametrize("state", [RUNNING, SHIPPED, EVERYWHERE])
def test_those_who_saw_the_usual_page_stand_for_everyone(audiences, state, known):
    contents, weights = zip(*seen(audiences, state | {"audience": "tested"}, known=known), strict=True)
    assert [weight > 0 for weight in weights] == [not content for content in contents]
    assert np.mean(weights) == pytest.approx(1, abs=4 * np.std(weights) / len(weights) ** 0.5)


def test_an_experiment_on_everyone_is_no_targeting():
    assert {weight for _, weight in seen([], RUNNING)} == {weight for _, weight in seen([])} == {1}


def test_a_winner_for_everyone_reaches_the_placements_holdback_but_one_for_an_audience_does_not():
    assert all(content == {"page": "bold"} and weight == 1 for content, weight in seen([], EVERYWHERE))
    spared = [not content for content, _ in seen(["tested"], EVERYWHERE | {"audience": "tested"})]
    assert spared == [in_holdback(PLACEMENT, "shop", f"v{number}") for number in range(len(spared))]
