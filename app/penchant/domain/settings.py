"""What the operator sets, as environment variables that begin with `PENCHANT_`."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PENCHANT_", env_ignore_empty=True, frozen=True, use_attribute_docstrings=True
    )

    home: Path = Path(".penchant")
    """The folder of the embedded database."""
    database_url: str | None = Field(None, repr=False)
    """A `postgresql://` URL. Without one, the record is SQLite in the home folder."""
    redis_url: str | None = Field(None, repr=False)
    """A `redis://` URL. Without one, hot state is in the memory of a single worker."""
    versions_kept: int = Field(10, ge=2)
    """How many versions of each model are kept, besides the live one and the one it replaced."""
