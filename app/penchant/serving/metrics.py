"""What Prometheus scrapes. With several workers each writes a file of its own, and any of them answers for all."""

import os
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

from penchant.storage import stepping

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
REGISTRY = CollectorRegistry()

REQUESTS = Histogram(
    "penchant_request_seconds",
    "Time from a request's arrival to its reply.",
    ["route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5),
    registry=REGISTRY,
)
DECISIONS = Counter(
    "penchant_decisions", "Decisions written to the journal.", ["placement", "experience"], registry=REGISTRY
)
DEGRADED = Counter("penchant_degraded", "Decisions made without a part.", ["part"], registry=REGISTRY)
EVENTS = Counter("penchant_events", "Events by what became of them.", ["outcome"], registry=REGISTRY)
REFUSED = Counter("penchant_refused", "Online requests that were refused.", ["reason"], registry=REGISTRY)
IGNORED = Counter("penchant_ignored", "What other systems sent in vain.", ["source", "reason"], registry=REGISTRY)
JOURNAL_COMMITS = Counter("penchant_journal_commits", "Grouped commits of decisions.", registry=REGISTRY)
JOURNAL_DROPPED = Counter(
    "penchant_journal_dropped", "Decisions that never reached the journal.", ["reason"], registry=REGISTRY
)
JOURNAL_WAITING = Gauge(
    "penchant_journal_waiting", "Decisions that wait for their commit.", multiprocess_mode="livesum", registry=REGISTRY
)
STORE_UP = Gauge(
    "penchant_store_up", "Whether a store answers.", ["store"], multiprocess_mode="livemostrecent", registry=REGISTRY
)
LIVE_VERSION = Gauge(
    "penchant_live_version",
    "The version of each model that is served; 0 once none is.",
    ["model"],
    multiprocess_mode="livemostrecent",
    registry=REGISTRY,
)
EVICTED = Counter("penchant_hot_records_evicted", "Records that made room in a full memory store.", registry=REGISTRY)
SESSIONS_FULL = Counter(
    "penchant_session_updates_refused", "Times that stored events found their session full.", registry=REGISTRY
)
DUTY_SUCCEEDED = Gauge(
    "penchant_duty_last_success_timestamp_seconds",
    "When a background duty last succeeded; 0 if it never has.",
    ["duty"],
    multiprocess_mode="livemin",
    registry=REGISTRY,
)
STEPPED_OVER = Counter("penchant_rows_stepped_over", "Rows that a duty could not handle.", registry=REGISTRY)
stepping.counters.append(STEPPED_OVER.inc)
CLOCK_AHEAD = Gauge(
    "penchant_clock_ahead_seconds",
    "How far the host's clock is ahead of the database's, by which the server goes.",
    multiprocess_mode="livemostrecent",
    registry=REGISTRY,
)


def exposition() -> bytes:
    if SHARED_FOLDER_VARIABLE not in os.environ:
        return generate_latest(REGISTRY)
    if os.name == "posix":
        _forget_dead_workers(Path(os.environ[SHARED_FOLDER_VARIABLE]))
    everyone = CollectorRegistry()
    multiprocess.MultiProcessCollector(everyone)  # type: ignore[no-untyped-call]
    return generate_latest(everyone)


def _forget_dead_workers(folder: Path) -> None:
    """Takes their gauges out of the total. Their counts stay in."""
    for pid in {int(file.stem.rpartition("_")[2]) for file in folder.glob("gauge_live*.db")}:
        try:
            os.getpgid(pid)
        except ProcessLookupError:
            multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
