"""What the operator sets, as environment variables that begin with `PENCHANT_`."""

from ipaddress import ip_network
from pathlib import Path

from pydantic import Field, field_validator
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
    """The URL of a Redis server, a cluster's node or sentinels. Without one, hot state is in one worker's memory."""
    versions_kept: int = Field(10, ge=2)
    """How many versions of each model are kept, besides the live one and the one it replaced."""
    decision_deadline_ms: float = Field(500, ge=10, le=60_000)
    """The longest that a decision waits for Redis and the database together."""
    statement_seconds: float = Field(120, ge=0.01, le=86_400)
    """The longest that Postgres works on one statement of a server. Commands and jobs have no limit."""
    session_idle_minutes: float = Field(30, gt=0, le=24 * 60)
    """How long a session outlives its last request."""
    journal_days: float = Field(90, gt=0, le=36_500)
    """How long decisions are kept."""
    event_days: float = Field(400, gt=0, le=36_500)
    """How long events, and the traits of silent customers, are kept. Events that an experiment counts stay longer."""
    order_days: float = Field(3650, gt=0, le=36_500)
    """How long orders are kept, with the purchases and refunds that report them."""
    audit_days: float = Field(1100, gt=0, le=36_500)
    """How long the audit log is kept."""
    trusted_proxies: str = "127.0.0.1,::1"
    """The addresses and networks, separated by commas, whose `X-Forwarded-For` is believed."""
    client_code: str = Field("penchant", pattern=r"^[\w-]{1,64}$")
    """The Adobe Target client code. New experiments keep it for their hash."""
    webhook_networks: str = ""
    """Private addresses and networks, separated by commas, to which webhooks may be sent."""
    segment_secret: str | None = Field(None, repr=False)
    """The shared secret with which Segment signs its webhooks. Without one, they are refused."""
    sources_file: Path | None = None
    """The TOML file of the sources that jobs may read. By default, `sources.toml` in the home folder."""
    upload_days: float = Field(7, gt=0, le=365)
    """How long an upload is kept."""
    job_hours: float = Field(6, gt=0, le=24 * 30)
    """How long a job may run before it is stopped."""
    run_jobs: bool | None = None
    """Whether the server runs jobs itself. By default it does with SQLite, and leaves them to workers with Postgres."""

    @property
    def server_runs_jobs(self) -> bool:
        return self.database_url is None if self.run_jobs is None else self.run_jobs

    @field_validator("redis_url")
    @classmethod
    def _is_redis(cls, url: str | None) -> str | None:
        if url and not url.startswith(("redis://", "rediss://", "unix://", "redis+sentinel://", "rediss+sentinel://")):
            raise ValueError("it must look like redis://host:6379/0, or use rediss://, redis+sentinel:// or unix://")
        return url

    @field_validator("webhook_networks")
    @classmethod
    def _are_networks(cls, listed: str) -> str:
        for network in filter(str.strip, listed.split(",")):
            ip_network(network.strip(), strict=False)
        return listed
