"""The server's part in drift: one worker of all has it checked in another process, and each shows it in the metrics."""

from collections.abc import Iterator

from prometheus_client import Gauge

from penchant.domain.drift import Drift
from penchant.operations import drift
from penchant.operations.installation import Installation
from penchant.operations.pool import once
from penchant.serving.duties import Duty
from penchant.serving.engine import Engine
from penchant.serving.metrics import REGISTRY
from penchant.storage.batching import in_thread

LOOK_SECONDS = 60
SHOW_SECONDS = 15


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"penchant_{name}", meaning, ["model", *labels], multiprocess_mode="livemostrecent", registry=REGISTRY)


DRIFTING = _gauge("drifting", "1 during an episode of drift.")
CHECKED = _gauge("drift_checked_timestamp_seconds", "When drift was last checked.")
OUTPUT_PSI = _gauge("drift_output_psi", "The stability index of the scores, and of the segments' shares.", "output")
FEATURE_PSI = _gauge("drift_feature_psi", "The stability index of a feature.", "feature")
MISSING = _gauge("drift_missing_ratio", "The share of sessions that lack a feature.", "feature")
UNKNOWN = _gauge("drift_unknown_ratio", "The share of sessions with a level that the model does not know.", "feature")
CONVERSION = _gauge("drift_conversion_ratio", "The share of untargeted sessions that convert.", "period")

_shown: set[Gauge] = set()


async def check_drift(engine: Engine) -> bool:
    installation = Installation.of_server(engine)
    names = await in_thread(drift.due, installation)
    if names:
        if not await engine.takes_turn("drift", LOOK_SECONDS * 5):
            return False
        await in_thread(once, drift.watch, installation, names)
    return True


async def show_drift(engine: Engine) -> None:
    """A series cannot be taken back from the workers' files, so one that no longer applies is set to 0."""
    reports = await in_thread(drift.latest, Installation.of_server(engine))
    figures = {series: value for report in reports for series, value in _figures(report)}
    _shown.update(figures)
    for series in _shown:
        series.set(figures.get(series, 0))


def _figures(report: Drift) -> Iterator[tuple[Gauge, float]]:
    model = report.model
    yield DRIFTING.labels(model), report.since is not None
    yield CHECKED.labels(model), report.checked_at.timestamp()
    for output, shift in ("scores", report.scores), ("segments", report.segments):
        if shift:
            yield OUTPUT_PSI.labels(model, output), shift.psi
    for feature in report.features:
        yield FEATURE_PSI.labels(model, feature.name), feature.psi
        yield MISSING.labels(model, feature.name), feature.missing.live
        yield UNKNOWN.labels(model, feature.name), feature.unknown.live
    for everyone in report.conversion[:1]:
        yield CONVERSION.labels(model, "live"), everyone.live.value
        yield CONVERSION.labels(model, "training"), everyone.training


DRIFT_DUTIES = (
    Duty("check drift", LOOK_SECONDS, check_drift, shared=True),
    Duty("show drift", SHOW_SECONDS, show_drift),
)
