"""`penchant train KIND`, one command for each kind, made from the kind's own options."""

from importlib.util import find_spec

import typer
from pydantic import BaseModel

from penchant.cli.command import command
from penchant.cli.options import Data
from penchant.cli.output import Answer
from penchant.domain.kinds import KINDS, Kind
from penchant.domain.reading import ReadOptions
from penchant.operations import training
from penchant.operations.installation import Installation
from penchant.operations.training import Publishing
from penchant.training.kinds import Folder

app = typer.Typer()


def _add(kind: Kind) -> None:
    def train(
        installation: Installation, data: Data, options: BaseModel, publishing: Publishing, reading: ReadOptions
    ) -> Answer:
        model = training.train(installation, kind.name, data, reading, options, publishing)
        return Answer(model.fields, model.blocks, status=0 if model.version.gate.passed else 3)

    train.__annotations__["options"] = Folder(kind.name).options
    train.__doc__ = kind.purpose
    command(app, kind.name)(train)


for _kind in KINDS.values():
    if find_spec(f"penchant.training.{_kind.name}") and find_spec(f"penchant.training.{_kind.name}.options"):
        _add(_kind)
