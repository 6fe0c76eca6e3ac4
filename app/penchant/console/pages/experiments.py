"""`/console/experiments`: reading an experiment, and moving it from draft to shipped."""

from fastapi import APIRouter, Request, Response

from penchant.console.access import Admin, PathName
from penchant.console.figures import experiments as plots
from penchant.console.forms.fields import Sent, checked
from penchant.console.rendering import url
from penchant.console.replies import done, page
from penchant.domain.experiments import POLICY
from penchant.domain.jobs import JobRequest
from penchant.domain.names import Name, with_suffix
from penchant.domain.sources import JOURNAL
from penchant.operations import site
from penchant.operations.experiments import learning, lifecycle, readouts, summary
from penchant.operations.experiments.allocation_summary import of_adapting, of_learned
from penchant.operations.experiments.lifecycle import Shipping, Widening
from penchant.operations.experiments.readouts import Projecting
from penchant.operations.jobs import control
from penchant.operations.models import live_names
from penchant.operations.pool import apart
from penchant_models.errors import PenchantError
from penchant_models.experiments.report import Projection
from penchant_models.summary import Note

router = APIRouter(prefix="/experiments")
_STATES = ("running", "draft", "shipped", "stopped")


@router.get("")
def list_experiments(request: Request, admin: Admin) -> Response:
    ordered = sorted(lifecycle.every(admin), key=lambda each: (_STATES.index(each.state), -each.id))
    placements = site.current(admin).placements
    return page(request, "experiments/list.html", experiments=ordered, placements=placements, now=admin.now())


@router.get("/{name}/overview")
def show_experiment(request: Request, admin: Admin, name: PathName, model: Name | None = None) -> Response:
    context = {"model": model, "now": admin.now(), "summary": summary}
    return page(request, "experiments/experiment.html", experiment=lifecycle.get(admin, name), **context)


@router.get("/{name}/readout")
def read_experiment(request: Request, admin: Admin, name: PathName, model: Name | None = None) -> Response:
    reading = apart(readouts.read, admin, name, model)
    best = min if reading.experiment.lower_is_better else max
    leader = best(reading.comparisons, key=lambda each: each.difference or 0)
    arm = readouts.obvious_arm(reading) or leader.arm
    others = [each.name for each in reading.experiment.arms[1:]]
    to_ship = [POLICY, *others] if reading.experiment.policy else others
    try:
        projection = readouts.projected(admin, reading, Projecting(arm=arm))
    except PenchantError:  # too little data, which the verdict says already
        projection = None
    context = {"reading": reading, "now": admin.now(), "arm": arm, "summary": summary, **_projected(projection)}
    context |= {"leader": leader, "to_ship": to_ship, "allocation": list(of_adapting(reading))}
    choices = [names for kind in readouts.BREAKDOWN_KINDS if len(names := live_names(admin, kind)) > 1]
    return page(request, "experiments/readout.html", model=model, choices=choices, **context)


@router.post("/{name}/projection")
def project_revenue(request: Request, admin: Admin, name: PathName, form: Sent) -> Response:
    projection = apart(readouts.project, admin, name, checked(Projecting, form.given("arm", "daily_visitors")))
    return page(request, "experiments/projection.html", **_projected(projection))


@router.post("/{name}/start")
def start_experiment(admin: Admin, name: PathName) -> Response:
    lifecycle.start(admin, name)
    return _back(name, "The experiment is running. Visitors are enrolled from now on.")


@router.post("/{name}/widen")
def widen_experiment(admin: Admin, name: PathName, form: Sent) -> Response:
    widened = lifecycle.widen(admin, name, checked(Widening, form.shares("traffic")))
    return _back(name, f"It now enrols {100 * widened.traffic:g}% of visitors. Those already enrolled keep their arm.")


@router.post("/{name}/learn")
def learn_now(admin: Admin, name: PathName) -> Response:
    notes = [block.text for block in of_learned(apart(learning.learn, admin, name)) if isinstance(block, Note)]
    return done(url("experiments", name, "overview"), *notes)


@router.post("/{name}/stop")
def stop_experiment(admin: Admin, name: PathName) -> Response:
    stopped = apart(lifecycle.stop, admin, name)
    return _back(name, summary.of_shipment(stopped) or "Stopped. Everybody gets the usual page.")


@router.post("/{name}/ship")
def ship_experiment(admin: Admin, name: PathName, form: Sent) -> Response:
    shipped = apart(lifecycle.ship, admin, name, checked(Shipping, form.given("arm") | form.shares("holdback")))
    return _back(name, f"Shipped. {summary.of_shipment(shipped)}")


@router.post("/{name}/end-holdback")
def end_holdback(admin: Admin, name: PathName) -> Response:
    apart(lifecycle.end_holdback, admin, name)
    return _back(name, "The holdback has ended, and the placement is free for the next experiment.")


@router.post("/{name}/uplift")
def learn_whom_it_changed(admin: Admin, name: PathName, form: Sent) -> Response:
    """The form on the page of a model that learned from the experiment names that model, and what things are worth."""
    options = {"experiment": name, **form.given("value", "visitors_per_day")}
    if costs := dict(zip(form.raw("arm"), form.raw("cost"), strict=False)):
        options["cost"] = {arm: cost or 0 for arm, cost in costs.items()}
    model = form.one("model") or with_suffix(name, "-uplift")
    job = control.start(
        admin, checked(JobRequest, {"kind": "uplift", "data": JOURNAL, "name": model, "options": options})
    )
    return done(url("jobs", job.id))


@router.post("/{name}/delete")
def delete_experiment(admin: Admin, name: PathName) -> Response:
    lifecycle.delete(admin, name)
    return done(url("experiments"), f"The experiment {name} is deleted.")


def _back(name: str, message: str) -> Response:
    return done(url("experiments", name, "overview"), message)


def _projected(projection: Projection | None) -> dict[str, object]:
    blocks = list(summary.of_projection(projection)) if projection else []
    return {"projection": projection, "blocks": blocks, "plots": plots}
