"""A schedule's times and its job as the fields of a form, and back."""

import re
from typing import NamedTuple, Self

from penchant.console.forms.fields import Fields, checked
from penchant.console.forms.training import controls
from penchant.domain.imports import IMPORTS, PERSONAL_IMPORTS
from penchant.domain.jobs import JobRequest
from penchant.domain.sources import JOURNAL
from penchant.operations import models, training
from penchant.operations.installation import Installation
from penchant_models.errors import BadInput, Option

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
WEEKDAYS = {day[:3].upper(): day for day in _DAYS}
KEPT = "kept"
"""The task that leaves the job as the schedule, or the job that it is made from, has it."""
_PLAIN_CRON = re.compile(rf"(\d\d?) (\d\d?|\*) ([1-9]|1\d|2[0-8]|\*) \* ({'|'.join(WEEKDAYS)}|\*)")


class Times(NamedTuple):
    """A cron expression in everyday parts. `every` is `hour`, `day`, `week`, `month`, or `cron` for any other."""

    every: str = "week"
    time: str = "03:00"
    weekday: str = "MON"
    day: str = "1"

    @classmethod
    def of(cls, cron: str) -> Self:
        if cron == "0 * * * *":
            return cls("hour")
        if not (parts := _PLAIN_CRON.fullmatch(cron)) or parts[2] == "*" or "*" not in (parts[3], parts[4]):
            return cls("cron")
        minute, hour, day, weekday = parts.groups()
        time = f"{int(hour):02}:{int(minute):02}"
        if weekday != "*":
            return cls("week", time, weekday)
        return cls("day", time) if day == "*" else cls("month", time, day=day)

    def describe(self) -> str | None:
        """None for `cron`."""
        days = {"day": "Every day", "week": f"Every {WEEKDAYS[self.weekday]}", "month": f"On day {self.day} of a month"}
        return f"{days[self.every]} at {self.time}" if self.every in days else {"hour": "Every hour"}.get(self.every)


def cron_of(form: Fields) -> str:
    every = form.one("every")
    if every not in ("day", "week", "month"):
        return "0 * * * *" if every == "hour" else form.one("cron") or ""
    if not (time := re.fullmatch(r"(\d\d?):(\d\d)", form.one("time") or "")):
        raise BadInput(f"{Option('time')} needs a time of day, such as 03:00.", "time")
    day, weekday = form.one("day") if every == "month" else "*", form.one("weekday") if every == "week" else "*"
    return f"{int(time[2])} {int(time[1])} {day} * {weekday}"


def tasks(admin: Installation, *, has_sources: bool) -> dict[str, str]:
    """What a schedule can be made to do. An import needs a source, since uploads expire."""
    names = sorted({version.name for version in models.versions(admin)})
    kinds = [kind for kind in IMPORTS if has_sources and (admin.role == "admin" or kind not in PERSONAL_IMPORTS)]
    return {f"model {name}": f"Retrain {name}" for name in names} | {kind: IMPORTS[kind].title for kind in kinds}


def job_of(admin: Installation, form: Fields, kept: JobRequest | None) -> JobRequest:
    task, data = form.one("task") or "", form.one("data") or JOURNAL
    values: dict[str, object] = {"kind": task}
    if task == KEPT and kept:
        values = dict(kept)
    elif task.startswith("model "):
        values = _retraining(admin, task.removeprefix("model "), data)
    return checked(JobRequest, values | {"data": data, "promote": bool(form.one("promote"))})


def _retraining(admin: Installation, name: str, data: str) -> dict[str, object]:
    """From the journal, a training inherits its options. From a source it is given them, but for files and dates."""
    model = models.stored(admin, name)
    options = training.required_options(model)
    if data != JOURNAL:
        lasting = [each for each in controls(model.version.kind) if each.shape != "file" and "YY" not in each.example]
        defaults = {"drop": None} | {each.name: each.default for each in lasting}
        used = {option: value for option, value in model.origin.options.items() if option in defaults}
        options |= {option: value for option, value in used.items() if value not in (defaults[option], [], {})}
    return {"kind": model.version.kind, "name": name, "options": options}
