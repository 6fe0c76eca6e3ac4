"""The options of `penchant train uplift`."""

from pydantic import Field

from penchant_models.uplift.config import Preferences


class Options(Preferences):
    arm: str | None = Field(None, title="COL")
    """The column that says which arm each row got."""
    control: str | None = Field(None, title="VALUE")
    """The arm against which effects are measured. If its cells are empty, write none."""
    metric: str | None = Field(None, title="COL")
    """The outcome: a yes/no column, a count or revenue."""
    experiment: str | None = Field(None, title="NAME")
    """A running or finished Penchant test to learn from, in place of DATA and the three options above."""
