"""`penchant demo`"""

import json
import logging
import tempfile
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from penchant.cli.command import refusals
from penchant.cli.output import progress_on_stderr
from penchant.domain.keys import KeyOptions
from penchant.domain.settings import Settings
from penchant.operations import keys, sign_in
from penchant.operations.installation import Installation

if TYPE_CHECKING:
    from fastapi import APIRouter

app = typer.Typer()


@app.command()
def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free one.")] = 8000,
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
        installation = Installation.open(settings, "demo")
        with closing(installation.database):
            with progress_on_stderr() as progress:
                setup.set_up(replace(installation, progress=progress))
            logging.disable(logging.INFO)  # or the log would scroll the links away
            run(settings, "127.0.0.1", port, 1, partial(_open_doors, installation, setup.PLACEMENT))


def _open_doors(installation: Installation, placement: str, url: str) -> "APIRouter":
    """The booking page's key is for the server's own address, which is known only once the port is open."""
    from penchant.api.browser import BOOKING_PATH, booking_page

    origins = (url, url.replace("127.0.0.1", "localhost"))
    browser_key = keys.create(installation, KeyOptions(role="browser", name="booking page", origin=origins)).key
    key = keys.create(installation, KeyOptions(role="admin", name="demo")).key
    features = {"trip_length": 10, "party_size": 4, "days_to_travel": 45}
    request = json.dumps({"session_id": "demo-1", "placement": placement, "features": features})
    typer.echo(f"""
The simulated airline is served on {url}.

  Book a flight     {url}{BOOKING_PATH}
  Open the console  {url}/console/sign-in#{sign_in.with_key(installation, key, "link")}
  Read the API      {url}/docs

The console's link works once; after that, sign in with the key below. To ask for a decision, in another terminal:

curl {url}/v1/decide \\
  -H 'Authorization: Bearer {key}' \\
  -d '{request}'

Ctrl-C stops the demo and deletes its state.""")
    return booking_page(browser_key)
