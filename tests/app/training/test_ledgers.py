"""A log too long for memory is summarised through the disk."""

import polars as pl
from polars.testing import assert_frame_equal

from penchant.tables.on_disk import OnDisk
from penchant.training.clv import ledgers
from penchant.training.clv.train import in_key_order
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.fit import fit, fit_ledgers
from penchant_models.lifetime.simulate import Population, simulate_purchases

CONFIG = LifetimeConfig(customer="customer_id", date="timestamp", amount="amount")


def test_values_are_those_found_in_memory_though_some_parts_are_empty(monkeypatch):
    monkeypatch.setattr(ledgers, "HELD_ROWS", 100)
    monkeypatch.setattr(ledgers, "PART_ROWS", 20)
    log = simulate_purchases(90, Population(buying=(2.0, 6.0), leaving=(0.8, 12.0))).sample(
        fraction=1, shuffle=True, seed=0
    )
    parts = ledgers.ledgers_here(log.iter_slices(70), CONFIG)
    assert isinstance(parts.runner, OnDisk)
    assert not all(len(ledger.ids) for ledger in parts)
    whole, spilled = fit(log, CONFIG), fit_ledgers(parts, CONFIG)
    assert_frame_equal(spilled.values, whole.values, check_row_order=False, rel_tol=1e-9)
    assert pl.concat(in_key_order(spilled.parts)).equals(spilled.values.sort("customer_id"))
    assert (spilled.report.parameters, spilled.report.lines) == (whole.report.parameters, whole.report.lines)
    assert [week.actual for week in spilled.report.holdout.weeks] == [
        week.actual for week in whole.report.holdout.weeks
    ]
