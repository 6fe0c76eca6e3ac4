"""`penchant keys`"""

from datetime import datetime
from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.domain.keys import Key, KeyOptions, NewKey
from penchant.operations import keys
from penchant.operations.installation import Installation
from penchant_models.summary import Grid, Note

app = typer.Typer()
KeyId = Annotated[str, typer.Argument(metavar="ID", help="The key's id, as `penchant keys list` shows it.")]


@command(app)
def create(installation: Installation, options: KeyOptions) -> Answer:
    """Create a key, and print it this once."""
    return _shown_once(keys.create(installation, options))


@command(app, "list")
def list_keys(installation: Installation) -> Answer:
    """List the keys, without their secrets."""
    found = keys.every(installation)
    now = installation.now()
    rows = [[key.id, key.role, key.name or "", " ".join(key.origin), _dates(key, now)] for key in found]
    grid = Grid("", ["Id", "Role", "Name", "Origins", "Created"], rows)
    return Answer(found, [grid if rows else Note("There are no keys yet. Make one with `penchant keys create`.")])


@command(app)
def rotate(installation: Installation, key_id: KeyId, rotation: keys.Rotation) -> Answer:
    """Give a key a new secret. The old one works for a while, so that callers can move over."""
    return _shown_once(keys.rotate(installation, key_id, rotation))


@command(app)
def revoke(installation: Installation, key_id: KeyId) -> Answer:
    """Stop a key from working, now."""
    keys.revoke(installation, key_id)
    return Answer({"revoked": key_id}, [Note(f"Revoked the key {key_id}.")])


def _dates(key: Key, now: datetime) -> str:
    dates = f"{key.created_at:%Y-%m-%d}" + (f", rotated {key.rotated_at:%Y-%m-%d}" if key.rotated_at else "")
    if key.grace_until and key.grace_until > now:
        return f"{dates}; the old secret works until {key.grace_until:%Y-%m-%d %H:%M} UTC"
    return dates


def _shown_once(key: NewKey) -> Answer:
    blocks = [Note(f"The {key.role} key with id {key.id}. It cannot be shown again:", "quiet"), Note(key.key)]
    if key.token_secret:
        blocks += [Note("Your back end signs customer tokens with this secret:", "quiet"), Note(key.token_secret)]
    return Answer(key, blocks)
