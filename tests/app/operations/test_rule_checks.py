import polars as pl
import pytest

from penchant.domain.placements import Audience
from penchant.operations import models, site
from penchant_models.audiences.rule import Condition, Rule
from penchant_models.errors import BadInput
from tests.journals import train, visits


def save(installation, feature, op, value):
    rule = Rule.of([Condition(feature=feature, op=op, value=value)])
    site.save_audience(installation, Audience(name="mine", rule=rule))
    assert site.audience(installation, "mine").rule == rule


@pytest.mark.parametrize(
    ("feature", "op", "value", "message"),
    [
        ("value_bin", "in", ["high"], "is called customer.value_bin"),
        ("customer.value_bin", "in", ["High ", "hihg"], "no value bin 'hihg'"),
        ("customer.value_bin.clv", "not_in", ["mid"], "no value bin 'mid'"),
        ("customer.value_bin", ">", 1, "test it with in or not_in"),
    ],
)
def test_a_condition_on_the_value_bin_that_could_never_hold_is_refused(installation, feature, op, value, message):
    with pytest.raises(BadInput, match=message):
        save(installation, feature, op, value)


def test_a_models_own_feature_may_be_called_value_bin(installation):
    rows = visits(3000).with_columns(value_bin=pl.int_range(pl.len()) % 3)
    train(installation, "propensity", rows, target="bag", depth=2, segments=2)
    save(installation, "value_bin", "in", [1])


def test_a_segment_must_exist_and_its_loss_is_told(installation):
    for rows in visits(3000), visits(3000).rename({"Stay": "nights"}):
        train(installation, "propensity", rows, target="bag", depth=2, segments=2 + 2 * ("nights" in rows))
    first, second = (set(models.stored(installation, "bag", number).scorer.segments.names) for number in (1, 2))
    with pytest.raises(BadInput, match="no segment 'keen'"):
        save(installation, "segment.bag", "in", ["keen"])
    newer = min(second - first)
    save(installation, "segment.bag", "in", [newer])
    assert f"mine tests the segment {newer}, which this version does not" in str(models.rollback(installation, "bag"))
