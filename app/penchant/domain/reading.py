"""What a user can say about a table when the table cannot say it itself."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from penchant_models.config import Strict

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy", "ymd", "adobe"]
Condition = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]
MOST_CONDITIONS = 20
_Conditions = Annotated[
    tuple[Condition, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


class ReadOptions(Strict):
    """How to read DATA. Nothing here is needed unless a message asks for it."""

    where: _Conditions = Field(default=(), title="CONDITION", max_length=MOST_CONDITIONS)
    """Use only the rows that meet this, such as country=France, 'price>=10' or 'status in (paid, sent)'."""
    query: str | None = None
    """The SELECT to run, when DATA is a database URL."""
    columns: str | None = None
    """Names for the columns of a file without a header, such as customer,date,amount."""
    sheet: str | None = None
    """The sheet of a workbook, or the file in a zip archive, when it holds several tables."""
    header_row: int | None = Field(default=None, ge=1, le=100)
    """The line that holds the column names, counted from 1."""
    separator: str | None = None
    """What stands between cells: one character, 'tab' or 'space'."""
    encoding: str | None = None
    """The encoding of text that is not UTF-8, UTF-16 or Western European, such as cp1250 or shift_jis."""
    decimal: DecimalMark | None = None
    """The decimal mark, for numbers such as 1,234 that can be read both ways."""
    date_order: DateOrder | None = None
    """The order of day, month and year in dates such as 01/02/2027; adobe for Data Warehouse's 1270001."""
    missing: tuple[str, ...] = ()
    """A further word that stands for a missing value, such as 'unknown'."""
