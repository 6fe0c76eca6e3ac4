"""What was found, and how precise it is where the truth is known."""

from penchant_models.calibration import Calibration
from penchant_models.config import Strict
from penchant_models.estimates import Estimate
from penchant_models.report import Report
from penchant_models.similar import summary
from penchant_models.summary import Figure, counted


class Precision(Strict):
    """The share of an item's `top` neighbours that agree with it on the truth column. Items that agree count as one
    draw in the intervals."""

    top: int
    items: int
    ranking: Estimate
    cosine: Estimate
    gain: Estimate


class SimilarReport(Report):
    """How many items have similar ones, and how precise those are where the truth is known."""

    items: int
    without_neighbours: int
    """Items that share no word with another."""
    repeated_rows: int
    rows_without_id: int
    words: int
    exact: bool
    """False if the search for candidates was shortened, because many items share common words."""
    inputs: tuple[str, ...]
    """What the rules could test."""
    rules: str
    precision: Precision | None
    calibration: Calibration | None = None
    """The chances of offers for real carts, beside how often those were bought. None without enough orders."""

    headline, summarise = summary.headline, summary.summarise

    def in_a_line(self) -> str:
        return counted(self.items, "item")

    def main_figure(self) -> Figure | None:
        return Figure(f"precision at {self.precision.top}", self.precision.ranking) if self.precision else None
