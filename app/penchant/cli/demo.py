"""`penchant demo`"""

import json
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.command import refusals
from penchant.cli.output import progress_on_stderr
from penchant.domain.keys import KeyOptions
from penchant.domain.settings import Settings
from penchant.operations import keys
from penchant.operations.installation import Installation

app = typer.Typer()


@app.command()
def demo(
    port: Annotated[int, typer.Option(ge=0, le=65535)] = 8000,
    files: Annotated[Path | None, typer.Option(metavar="DIR", help="Only write the simulated files there.")] = None,
) -> None:
    """Simulate an airline, train on it, and serve. Nothing of it is kept, and no real installation is touched."""
    from penchant.api.server import run
    from penchant.operations.demo import setup

    with refusals(), tempfile.TemporaryDirectory(prefix="penchant-demo-") as home:
        if files:
            typer.echo(f"Wrote {', '.join(map(str, setup.write_files(files, datetime.now(UTC).date())))}.")
            return
        # Unlike the constructor, this reads no environment variable.
        settings = Settings.model_construct(home=Path(home))
        with progress_on_stderr() as progress:
            installation = Installation.open(settings, "demo", progress)
            with closing(installation.database):
                setup.set_up(installation)
                key = keys.create(installation, KeyOptions(role="admin", name="demo")).key
        run(settings, "127.0.0.1", port, 1, lambda url: typer.echo(_welcome(url, key, setup.PLACEMENT)))


def _welcome(url: str, key: str, placement: str) -> str:
    features = {"trip_length": 10, "party_size": 4, "days_to_travel": 45}
    request = json.dumps({"session_id": "demo-1", "placement": placement, "features": features})
    return f"""
The simulated airline is served on {url}. Paste this into another terminal:

curl {url}/v1/decide \\
  -H 'Authorization: Bearer {key}' \\
  -d '{request}'

The API is described at {url}/docs. Ctrl-C stops the demo and deletes its state."""
