"""`penchant webhooks`"""

from datetime import datetime
from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.domain.webhooks import NewWebhook, WebhookOptions
from penchant.operations.installation import Installation
from penchant.operations.target import snippets
from penchant.operations.webhooks import manage
from penchant_models.summary import Grid, Note

app = typer.Typer()
WebhookId = Annotated[str, typer.Argument(metavar="ID", help="The id that `penchant webhooks list` shows.")]


@command(app)
def create(installation: Installation, options: WebhookOptions) -> Answer:
    """Add a webhook, and print its secret this once."""
    return _shown_once(manage.create(installation, options))


@command(app, "list")
def list_webhooks(installation: Installation) -> Answer:
    """List the webhooks, and count their messages."""
    found = manage.every(installation)
    if not found:
        return Answer(found, [Note("There are no webhooks yet. Add one with `penchant webhooks create`.")])
    rows = [
        [one.id, one.url, " ".join(one.event) or "all", *(f"{n:,}" for n in (one.queued, one.delivered, one.failed))]
        for one in found
    ]
    notes = [Note(f"The webhook {one.id} is disabled. {one.disabled}", "warning") for one in found if one.disabled]
    return Answer(found, [Grid("", ["Id", "URL", "Events", "Queued", "Delivered", "Failed"], rows), *notes])


@command(app)
def messages(installation: Installation, webhook_id: WebhookId, listing: manage.Listing) -> Answer:
    """List a webhook's latest messages, and what became of each."""
    found = manage.messages(installation, webhook_id, listing)
    rows = [[_time(m.created_at), m.type, m.state, str(m.attempts), m.outcome or "", _time(m.due_at)] for m in found]
    grid = Grid("", ["Time (UTC)", "Type", "State", "Attempts", "Last outcome", "Next attempt"], rows)
    return Answer(found, [grid if rows else Note("There are no such messages.")])


@command(app, "test")
def try_out(installation: Installation, webhook_id: WebhookId) -> Answer:
    """Send a test message now. The exit status is 1 if it is not delivered."""
    trial = manage.try_out(installation, webhook_id)
    if trial.delivered:
        return Answer(trial, [Note(f"Delivered. {trial.outcome}", "good")])
    return Answer(trial, [Note(f"Not delivered. {trial.outcome}", "warning")], status=1)


@command(app)
def retry(installation: Installation, webhook_id: WebhookId) -> Answer:
    """Have the server send all of a webhook's undelivered messages now."""
    count = manage.retry(installation, webhook_id)
    return Answer({"queued": count}, [Note(f"Messages queued to be sent now: {count:,}.")])


@command(app)
def rotate(installation: Installation, webhook_id: WebhookId, rotation: manage.Rotation) -> Answer:
    """Give a webhook a new secret. For a while, messages carry a signature from the old one too."""
    return _shown_once(manage.rotate(installation, webhook_id, rotation))


@command(app)
def disable(installation: Installation, webhook_id: WebhookId) -> Answer:
    """Stop sending to a webhook, and queue nothing more for it."""
    return Answer(manage.disable(installation, webhook_id), [Note(f"Disabled the webhook {webhook_id}.")])


@command(app)
def enable(installation: Installation, webhook_id: WebhookId) -> Answer:
    """Send to a disabled webhook again."""
    return Answer(manage.enable(installation, webhook_id), [Note(f"Enabled the webhook {webhook_id}.")])


@command(app)
def delete(installation: Installation, webhook_id: WebhookId) -> Answer:
    """Delete a webhook with its messages."""
    manage.delete(installation, webhook_id)
    return Answer({"deleted": webhook_id}, [Note(f"Deleted the webhook {webhook_id}.")])


@command(app)
def segment_function(installation: Installation) -> Answer:
    """Print the Segment destination function that passes deletions on to Penchant."""
    script = snippets.segment_function()
    return Answer({"script": script}, [Note(script)])


def _shown_once(webhook: NewWebhook) -> Answer:
    said = f"The secret of the webhook with id {webhook.id}. It cannot be shown again:"
    return Answer(webhook, [Note(said, "quiet"), Note(webhook.secret)])


def _time(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else ""
