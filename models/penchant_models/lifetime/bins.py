"""High, medium and low value, and the aggregates that describe them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from penchant_models.arrays import Floats, Ints
from penchant_models.lifetime.arrays import distinct, sum_by
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.report import BINS, BinSummary, Cell

_GRID = 32


@dataclass(frozen=True, slots=True)
class Cutoffs:
    """A value must exceed a cut-off, so a tie across one falls into the lower bin. None lets every value pass."""

    high: float | None
    medium: float | None

    @classmethod
    def of(cls, values: Floats, config: LifetimeConfig) -> Self:
        best_first = np.sort(values)[::-1]

        def after(share: float) -> float | None:
            places = int(share * len(values) + 1e-6)
            return float(best_first[places]) if places < len(values) else None

        return cls(after(config.high_share), after(config.high_share + config.medium_share))

    def assign(self, values: Floats) -> Ints:
        """Places in `BINS`."""
        places = np.zeros(len(values), np.int64)
        for cutoff in (self.high, self.medium):
            if cutoff is not None:
                places += values <= cutoff
        return places


def bin_column(places: Ints) -> pl.Series:
    return pl.Series("value_bin", BINS, pl.Enum(BINS))[places]


def summarise_bins(values: pl.DataFrame, places: Ints, cutoffs: Cutoffs) -> list[BinSummary]:
    customers = np.bincount(places, minlength=len(BINS))
    columns = ("clv", "p_alive", "expected_purchases", "expected_spend")
    sums = [sum_by(places, values[name].to_numpy(), len(BINS)) for name in columns]
    value, p_alive, purchases, spend = np.array(sums) / np.maximum(customers, 1)
    return [
        BinSummary(
            name=name,
            customers=customers[place],
            above=above,
            total_value=sums[0][place],
            value_share=sums[0][place] / (sums[0].sum() or 1),
            mean_value=value[place],
            mean_p_alive=p_alive[place],
            mean_purchases=purchases[place],
            mean_spend=spend[place],
        )
        for place, (name, above) in enumerate(zip(BINS, (cutoffs.high, cutoffs.medium, None), strict=True))
    ]


def scatter_cells(values: pl.DataFrame, places: Ints) -> list[Cell]:
    """Purchases against spend, pooled on a logarithmic grid: about a thousand points for any number of customers."""
    purchases, spend = values["expected_purchases"].to_numpy(), values["expected_spend"].to_numpy()
    keys, cell = distinct((places * _GRID + _grid_step(purchases)) * _GRID + _grid_step(spend))
    customers = np.bincount(cell)
    columns = (keys // _GRID**2, sum_by(cell, purchases) / customers, sum_by(cell, spend) / customers, customers)
    return [Cell(BINS[place], *rest) for place, *rest in zip(*(column.tolist() for column in columns), strict=True)]


def _grid_step(amounts: Floats) -> Ints:
    logs = np.log(amounts + (amounts.mean() / 100 or 1))
    return np.asarray((logs - logs.min()) / (np.ptp(logs) or 1) * (_GRID - 0.5)).astype(np.int64)


def concentration(values: Floats) -> list[float]:
    held = np.append(0, np.cumsum(np.sort(values)[::-1]))
    return [float(share) for share in held[np.arange(101) * len(values) // 100] / (held[-1] or 1)]
