"""What similar items are found from, and how they are ranked."""

from pydantic import Field

from penchant_models.config import Strict


class SimilarConfig(Strict):
    id: str | None = Field(None, title="COL")
    """The column that names the item."""
    text: tuple[str, ...] = Field((), title="COL")
    """A column of text, such as a title or a description."""
    attribute: tuple[str, ...] = Field((), title="COL")
    """A column such as a brand or a category. A cell may hold several values, between | or ; signs."""
    truth: str | None = Field(None, title="COL")
    """A column on which related items agree. It is used only to measure the ranking's precision."""
    polarity: bool = True
    """Rank items of a like sentiment higher. The lexicon is English."""
    rules: str | None = None
    """Fuzzy rules to rank by, in place of the default ones."""
    neighbours: int = Field(30, ge=1, le=200)
    """How many similar items to keep for each item."""
