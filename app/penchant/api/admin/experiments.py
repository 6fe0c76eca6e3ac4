"""`/v1/admin/experiments`"""

from typing import Annotated

from fastapi import APIRouter, Body, Form, Query, UploadFile
from pydantic import Json

from penchant.api.admin.access import Admin, PathName, Tagged, named
from penchant.api.admin.uploaded import on_disk
from penchant.domain.experiments import Design, Experiment
from penchant.domain.names import Name
from penchant.domain.reading import ReadOptions
from penchant.operations.experiments import learning, lifecycle, planning, readouts
from penchant.operations.experiments.lifecycle import Shipping, Widening
from penchant.operations.experiments.planning import Planning
from penchant.operations.experiments.readouts import Projecting, Reading
from penchant.operations.pool import apart
from penchant_models.experiments.config import AnalysisConfig
from penchant_models.experiments.report import Analysis, Plan, Projection

router = APIRouter(prefix="/experiments", tags=["Experiments"])
FormReading = Annotated[Json[ReadOptions] | None, Form()]


@router.get("")
def list_experiments(admin: Admin) -> list[Experiment]:
    return lifecycle.every(admin)


@router.post("", status_code=201)
def create_experiment(admin: Admin, design: Design, new_event: bool = False) -> Experiment:
    """`new_event` confirms a deciding metric whose type of event has not come yet."""
    return lifecycle.save(admin, design, replace=False, new_event=new_event)


@router.post("/plan")
def plan_experiment(admin: Admin, options: Planning) -> Plan:
    """Plans an experiment from stated figures, the journal or an audience."""
    return apart(planning.plan, admin, options)


@router.post("/plan-from-history")
def plan_from_history(
    admin: Admin, file: UploadFile, options: Annotated[Json[Planning], Form()], reading: FormReading = None
) -> Plan:
    """Plans an experiment from the uploaded history, which is not kept."""
    with on_disk(file) as path:
        return apart(planning.plan, admin, options, path, reading)


@router.post("/analyze")
def analyze_experiment(
    admin: Admin, file: UploadFile, options: Annotated[Json[AnalysisConfig], Form()], reading: FormReading = None
) -> Analysis:
    """A single look at the uploaded file of a finished test, which is not kept."""
    with on_disk(file) as path:
        return apart(planning.analyze, admin, path, reading or ReadOptions(), options)


@router.get("/{name}")
def show_experiment(admin: Admin, name: PathName, tagged: Tagged) -> Experiment:
    experiment = lifecycle.get(admin, name)
    tagged(experiment.as_set)
    return experiment


class DesignBody(Design):
    name: Name = ""


@router.put("/{name}")
def save_experiment(
    admin: Admin, name: PathName, body: DesignBody, tagged: Tagged, new_event: bool = False
) -> Experiment:
    """A draft may change freely. A running test takes only more traffic, further metrics and a new description."""
    experiment = lifecycle.save(admin, named(name, body, Design), new_event=new_event)
    tagged(experiment.as_set)
    return experiment


@router.delete("/{name}", status_code=204)
def delete_experiment(admin: Admin, name: PathName) -> None:
    lifecycle.delete(admin, name)


@router.post("/{name}/start")
def start_experiment(admin: Admin, name: PathName) -> Experiment:
    return lifecycle.start(admin, name)


@router.post("/{name}/widen")
def widen_experiment(admin: Admin, name: PathName, widening: Widening) -> Experiment:
    return lifecycle.widen(admin, name, widening)


@router.post("/{name}/learn")
def learn_experiment(admin: Admin, name: PathName) -> Experiment:
    """Updates the allocation and checks the guardrail now. Servers also do so by themselves."""
    return apart(learning.learn, admin, name)


@router.post("/{name}/stop")
def stop_experiment(admin: Admin, name: PathName) -> Experiment:
    return apart(lifecycle.stop, admin, name)


@router.post("/{name}/ship")
def ship_experiment(admin: Admin, name: PathName, shipping: Annotated[Shipping | None, Body()] = None) -> Experiment:
    return apart(lifecycle.ship, admin, name, shipping or Shipping())


@router.post("/{name}/end-holdback")
def end_holdback(admin: Admin, name: PathName) -> Experiment:
    return apart(lifecycle.end_holdback, admin, name)


@router.get("/{name}/readout")
def read_experiment(admin: Admin, name: PathName, model: Name | None = None) -> Reading:
    """The verdict, and the interval on every day so far. The breakdown goes by `model`, or else by the main ones."""
    return apart(readouts.read, admin, name, model)


@router.get("/{name}/projection")
def project_revenue(admin: Admin, name: PathName, options: Annotated[Projecting, Query()]) -> Projection:
    return apart(readouts.project, admin, name, options)
