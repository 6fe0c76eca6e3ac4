"""Options that name data, marked so that the admin API can hold them to uploads and configured sources."""

from typing import Annotated

from pydantic import BaseModel, Field

JOURNAL = "journal"
"""The DATA that means Penchant's own decisions, events and catalogue."""

_FORMAT = {"format": "data-file"}
DataFile = Annotated[str | None, Field(json_schema_extra=dict(_FORMAT))]


def data_file_fields(options: type[BaseModel]) -> list[str]:
    return [name for name, field in options.model_fields.items() if field.json_schema_extra == _FORMAT]
