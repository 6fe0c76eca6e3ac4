"""`penchant train KIND`, one command for each kind, made from the kind's own options."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer
from pydantic import BaseModel

from penchant.cli.command import command
from penchant.cli.models import trained
from penchant.cli.output import Answer
from penchant.domain.kinds import KINDS, Kind
from penchant.domain.reading import ReadOptions
from penchant.domain.sources import JOURNAL
from penchant.operations import training
from penchant.operations.installation import Installation
from penchant.operations.training import Publishing
from penchant.training.kinds import TRAINERS
from penchant_models.errors import BadInput

Data = Annotated[
    str,
    typer.Argument(metavar="DATA", help="A file or glob, a database URL with --query, or the word journal."),
]


def commands(kinds: Iterable[str], asked: Iterable[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, help="Learn a model from a file, a database or the journal.")
    for kind in kinds:
        _add(app, KINDS[kind])
    for unknown in set(asked) - KINDS.keys():
        lenient = {"allow_extra_args": True, "ignore_unknown_options": True}
        app.command(unknown, hidden=True, context_settings=lenient)(_ask_for_a_kind)
    return app


def _ask_for_a_kind(context: typer.Context) -> None:
    context.fail(f"{context.info_name!r} is not a kind of model. Begin with one of: {', '.join(KINDS)}.")


def _add(app: typer.Typer, kind: Kind) -> None:
    if_left_out: Any = JOURNAL if "experiment" in TRAINERS[kind.name].options.model_fields else ...

    def train(
        installation: Installation,
        options: BaseModel,
        publishing: Publishing,
        reading: ReadOptions,
        data: Data = if_left_out,
        cluster: Annotated[
            str | None,
            typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.", hidden=not kind.trains_on_cluster),
        ] = None,
    ) -> Answer:
        if cluster is not None and not kind.trains_on_cluster:
            raise BadInput(f"A {kind.name} model is trained on one machine, so --cluster does not apply.", "cluster")
        model = training.train(installation, kind.name, data, reading, options, publishing, cluster)
        return trained(model, publishing)

    train.__annotations__["options"] = TRAINERS[kind.name].options
    train.__doc__ = kind.purpose
    command(app, kind.name)(train)
