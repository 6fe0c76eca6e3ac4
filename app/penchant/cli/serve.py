"""`penchant serve`"""

from contextlib import closing
from typing import Annotated

import typer

from penchant.cli.command import read_settings, refusals
from penchant.domain.errors import Unavailable
from penchant.domain.settings import Settings
from penchant.operations import keys
from penchant.operations.installation import Installation

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(ge=0, le=65535, metavar="N", help="The port; 0 for any free one.")] = 8000,
    workers: Annotated[int, typer.Option(ge=1, le=256, metavar="N", help="Processes. More than one needs Redis.")] = 1,
) -> None:
    """Answer decisions and take events over HTTP, until stopped."""
    from penchant.api.server import run

    with refusals():
        settings = read_settings()
        advice = _look_at_database(settings)
        run(settings, host, port, workers, lambda url: typer.echo(f"Serving on {url}. {advice or f'See {url}/docs.'}"))


def _look_at_database(settings: Settings) -> str | None:
    """Wrong settings and a newer schema are refused here, in one message, rather than by every worker."""
    installation = Installation.open(settings, "server")
    with closing(installation.database):
        try:
            return None if keys.every(installation) else "Make a key with `penchant keys create --role server`."
        except Unavailable:
            return "The database is not available, and will be tried again."
