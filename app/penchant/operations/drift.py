"""Live sessions against what each propensity model learned from."""

from collections.abc import Iterator
from datetime import timedelta

from penchant.domain.drift import DAYS, Drift
from penchant.domain.kinds import PROPENSITY
from penchant.domain.versions import Version
from penchant.operations import segments
from penchant.operations.installation import Installation
from penchant.operations.models import stored
from penchant.storage import drift, models, training_queries
from penchant.storage.stepping import for_each
from penchant.storage.webhooks.outbox import announce
from penchant_models.drift.report import MIN_SESSIONS, Shift
from penchant_models.errors import BadInput
from penchant_models.summary import Block, Grid, Note, estimated

MAX_DAYS = 365
_BUSY_SESSIONS = 10_000
_REST, _BUSY_REST = timedelta(minutes=10), timedelta(hours=1)
_FEATURES_SHOWN = 12


def live_models(installation: Installation) -> list[Version]:
    with installation.database.read() as connection:
        return [version for version in models.live_versions(connection) if version.kind == "propensity"]


def latest(installation: Installation) -> list[Drift]:
    """What servers last found for the versions that are live."""
    live = {(version.name, version.version) for version in live_models(installation)}
    with installation.database.read() as connection:
        kept = drift.reports.all(connection).values()
    return [report for report in kept if (report.model, report.version) in live]


def check(installation: Installation, name: str, days: float = DAYS) -> Drift:
    """Measures a model's drift as of now. Nothing is stored or announced."""
    from penchant.training.propensity.drift import compare

    if not 0 < days <= MAX_DAYS:
        raise BadInput(f"Drift looks back more than 0 and at most {MAX_DAYS} days, not {days:g}.", "days")
    model, now = stored(installation, name).of(PROPENSITY), installation.now()
    number = model.version.version
    before = next((kept for kept in latest(installation) if (kept.model, kept.version) == (name, number)), None)
    report = compare(model, now, days, before)
    since = before.since if before and report.alarms else None
    return Drift(**dict(report), model=name, version=number, days=days, checked_at=now, since=since)


def due(installation: Installation) -> list[str]:
    """The models that it is time to check, if there are sessions enough. This is light."""
    now = installation.now()
    fresh = {
        report.model
        for report in latest(installation)
        if now - report.checked_at < (_BUSY_REST if report.sessions > _BUSY_SESSIONS else _REST)
    }
    names = [version.name for version in live_models(installation) if version.name not in fresh]
    recent = training_queries.first_of_session(now - timedelta(days=DAYS), now, None)
    with installation.database.read() as connection:
        return names if names and training_queries.count(connection, recent, MIN_SESSIONS) == MIN_SESSIONS else []


def watch(installation: Installation, names: list[str] | None = None) -> list[Drift]:
    """Checks these models, or all, keeps the reports, and announces each episode that has begun.

    If a check fails, the other models are still checked before its error is raised.
    """
    names = [version.name for version in live_models(installation)] if names is None else names
    return for_each(names, lambda name: _keep(installation, check(installation, name)))


def _keep(installation: Installation, report: Drift) -> Drift:
    with installation.database.write() as connection:
        models.lock(connection, report.model)  # so that of two who find the same episode, the second sees the first
        before = drift.reports.all(connection).get(report.model)
        since = before.since if before and before.version == report.version else None
        if report.alarms and since is None:
            since = report.checked_at
            about = {"model": report.model, "version": report.version, "sessions": report.sessions}
            announce(connection, "model.drifted", about | {"reason": " ".join(report.alarms)}, since)
        # Too few sessions to judge by do not end an episode.
        report = report.model_copy(update={"since": since if report.alarms or not report.features else None})
        drift.reports.put(connection, report.model, report)
    return report


def titled(installation: Installation, report: Drift) -> Drift:
    """The report with its segments' present titles, for people to read."""
    return report.titled(segments.titles(installation, report.model))


def summarise(report: Drift) -> Iterator[Block]:
    title = f"{report.model} version {report.version}"
    if report.scores and report.segments:
        shown = [f for place, f in enumerate(report.features) if place < _FEATURES_SHOWN or f.drifted]
        rows = [
            [
                *(f.name, f"{f.importance:.0%}", *_index(f)),
                *(f"{share.live:.0%} ({share.training:.0%})" for share in (f.missing, f.unknown)),
                "never sent" if f.never_sent else _state(f.drifted),
            ]
            for f in shown
        ]
        for name, shift in ("(scores)", report.scores), ("(segments)", report.segments):
            rows.append([name, "", *_index(shift), "", "", _state(shift.drifted)])
        heading = f"{title}: {report.sessions:,} sessions in {report.days:g} days (training in brackets)"
        yield Grid(heading, ["Feature", "Weight", "PSI", "Noise", "Missing", "Unknown", ""], rows)
        yield _segments(report, report.segments)
        if not report.alarms:
            yield Note(f"Nothing that {title} relies on has drifted.", "good")
    yield from (Note(alarm, "warning") for alarm in report.alarms)
    yield from (Note(note if report.features else f"{title}: {note}", "quiet") for note in report.notes)


def _segments(report: Drift, shift: Shift) -> Grid:
    rates = {
        rate.segment: [
            estimated(rate.live, ".1%"),
            f"{rate.training:.1%}",
            _state(rate.drifted),
        ]
        for rate in report.conversion
    }
    shares = [(None, ""), *((s.label, f"{s.live:.0%} ({s.training:.0%})") for s in shift.shares)]
    rows = [[name or "(all)", share, *rates.get(name, ["–", "–", ""])] for name, share in shares]
    if report.unsegmented:
        rows.append(["(none)", "", estimated(report.unsegmented.live, ".1%"), "–", ""])
    return Grid("", ["Segment", "Share", "Conversion", "In training", ""], rows)


def _index(shift: Shift) -> list[str]:
    return [f"{shift.psi:.2f}", f"{shift.noise:.2f}"]


def _state(drifted: bool) -> str:
    return "drifted" if drifted else ""
