"""What a user can choose about a feed's tables, and what is reported back. Neither needs Polars."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from penchant_models.config import Strict
from penchant_models.errors import Option


class FeedOptions(Strict):
    step: int | None = Field(None, ge=1, le=1_000)
    """Describe each visit by its first N hits. By default, by its first hit."""
    page: str | None = Field(None, title="NAME")
    """Describe each visit by its hits up to the first on this page, in place of a step."""
    outcome: str = Field("1", title="EVENT")
    """The event that is the outcome, by its id or its name in event.tsv. Event 1 is a purchase."""
    product: tuple[str, ...] = Field((), title="NAME")
    """Count the outcome only on a hit that lists this product or category."""
    feature: tuple[str, ...] = Field((), title="COL[=NAME]")
    """A feed column to keep as a feature, such as evar5=route. By default, every eVar and prop and a few others."""
    count: tuple[str, ...] = Field((), title="EVENT")
    """An event whose hits so far are counted, as a further feature."""
    customer: str | None = Field(None, title="COL")
    """The feed column with the id that your pages send as customer_id. By default, Adobe's visitor id."""
    encoding: str | None = None
    """The encoding of the hits, if it is neither UTF-8 nor Western European."""
    format: Literal["parquet", "csv"] = "parquet"
    """The format of the three tables."""

    @model_validator(mode="after")
    def _one_cut(self) -> Self:
        if self.step and self.page:
            raise ValueError(f"give {Option('step')} or {Option('page')}, not both")
        return self


class FeedReport(Strict):
    hits: int
    """All hits in the delivery."""
    hits_left_out: dict[str, int]
    """The number of hits that were left out for each reason."""
    visits: int
    """Rows in the visits table."""
    visits_left_out: dict[str, int]
    outcomes: int
    """Visits in the table that have the outcome."""
    features: list[str]
    order_lines: int
    purchases: int
    revenue: float
    files: dict[str, Path]
    notes: list[str]
