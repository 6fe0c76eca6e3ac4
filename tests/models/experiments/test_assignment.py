from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency, chisquare

from penchant_models.experiments.assignment import BUCKETS, bands, bucket
from penchant_models.experiments.sample_ratio import expected_weights, sample_ratio

WEIGHTS = st.lists(st.floats(0.5, 100), min_size=2, max_size=20)


@pytest.mark.parametrize(
    ("visitor", "allocation"), [("visitor-0", 66.92), ("visitor-1", 94.83), ("visitor-2", 11.36), ("é-ü", 98.85)]
)
def test_buckets_are_the_allocation_of_adobes_sdk(visitor, allocation):
    assert bucket("acme", 42, visitor) / 100 == allocation


@given(WEIGHTS)
def test_bands_tile_the_buckets_in_proportion(weights):
    owned = bands(weights)
    assert [number for band in owned for number in band] == list(range(BUCKETS))
    assert [len(band) / BUCKETS for band in owned] == pytest.approx(np.divide(weights, sum(weights)), abs=0.002)


@given(WEIGHTS, st.integers(100, BUCKETS - 20))
def test_more_traffic_never_takes_a_bucket_from_an_arm(weights, opened):
    steps = [bands(weights, count / BUCKETS) for count in (*range(opened, opened + 20), BUCKETS)]
    assert sum(map(len, steps[0])) == opened
    for before, after in pairwise(steps):
        assert all(old.start == new.start and old.stop <= new.stop for old, new in zip(before, after, strict=True))


def test_experiments_assign_evenly_and_independently():
    first, second = (np.array([bucket("acme", salt, f"v{n}") // 2500 for n in range(20_000)]) for salt in (1, 2))
    assert chisquare(np.bincount(first)).pvalue > 0.01
    assert chi2_contingency(np.bincount(4 * first + second).reshape(4, 4)).pvalue > 0.01


def test_the_sample_ratio_is_tested_against_the_open_buckets():
    opened = bands([1, 1, 1], 0.01)
    counts = [340_000, 330_000, 330_000]
    assert [len(band) for band in opened] == [34, 33, 33]
    assert sample_ratio(counts, [1, 1, 1]).status == "alarm"
    assert sample_ratio(counts, expected_weights([opened], {})).p == pytest.approx(1)


def test_buckets_that_opened_earlier_are_expected_to_hold_more():
    early, late = bands([1, 1, 1], 0.01), bands([1, 1, 1], 0.02)
    visitors = {n: 10 for band in late for n in band} | {n: 10_000 for band in early for n in band}
    counts = [sum(visitors[n] for n in band) for band in late]
    assert sample_ratio(counts, [len(band) for band in late]).status == "alarm"
    assert expected_weights([early, late], visitors) == pytest.approx(counts)


@pytest.mark.parametrize(
    ("counts", "status"), [((5000, 5000), "ok"), ((4860, 5140), "note"), ((4830, 5170), "alarm"), ((0, 0), "ok")]
)
def test_the_sample_ratio_has_a_note_and_an_alarm(counts, status):
    assert sample_ratio(counts, (1, 1)).status == status
