"""`penchant score`"""

from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.options import Data, VersionNumber
from penchant.cli.output import Answer, written
from penchant.domain.reading import ReadOptions
from penchant.operations import scoring
from penchant.operations.installation import Installation
from penchant_models.summary import Note

app = typer.Typer()

ModelNames = Annotated[list[str], typer.Argument(metavar="MODEL...", help="One propensity model, or several.")]
ClusterAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler, such as tcp://10.0.0.5:8786.")
]
Destination = Annotated[
    str,
    typer.Option(metavar="FILE", help="The file to write: .csv, .parquet or .xlsx. With --cluster, a folder of parts."),
]


@command(app)
def score(
    installation: Installation,
    models: ModelNames,
    data: Data,
    out: Destination,
    reading: ReadOptions,
    explain: Annotated[bool, typer.Option("--explain", help="Add shap_base and each feature's SHAP value.")] = False,
    version: VersionNumber = None,
    cluster: ClusterAddress = None,
) -> Answer:
    """Add each model's score and segment to every row of a file."""
    scored = scoring.score(installation, models, data, reading, out, explain=explain, number=version, cluster=cluster)
    return Answer(scored, [*(Note(note, "quiet") for note in scored.notes), *written(scored.rows, out).blocks])
