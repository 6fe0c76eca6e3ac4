"""`/console/connections/webhooks`: where Penchant sends its news, and what became of each message."""

from typing import get_args

from fastapi import APIRouter, Request, Response

from penchant.console.access import Admin, PathName
from penchant.console.forms.fields import Sent, checked
from penchant.console.pages.connections import own_address
from penchant.console.rendering import url
from penchant.console.replies import done, page
from penchant.domain.errors import NotFound
from penchant.domain.webhooks import EventType, State, WebhookOptions
from penchant.operations import site
from penchant.operations.target.snippets import segment_function
from penchant.operations.webhooks import manage
from penchant_models.summary import counted

router = APIRouter(prefix="/connections/webhooks")
DELIVERIES = 100


@router.get("")
def list_webhooks(request: Request, admin: Admin) -> Response:
    audiences = [audience.name for audience in site.current(admin).audiences]
    context = {"webhooks": manage.every(admin), "events": get_args(EventType), "audiences": audiences}
    incoming = {"server": own_address(request), "has_segment_secret": bool(admin.settings.segment_secret)}
    return page(request, "connections/webhooks.html", new=None, deletions=segment_function(), **context, **incoming)


@router.post("")
def create_webhook(request: Request, admin: Admin, form: Sent) -> Response:
    values = {**form.given("url"), "event": form.many("event"), "audience": form.many("audience")}
    new = manage.create(admin, checked(WebhookOptions, values))
    return page(request, "connections/webhook_list.html", webhooks=manage.every(admin), new=new)


@router.get("/{webhook_id}")
def show_webhook(request: Request, admin: Admin, webhook_id: PathName, state: State | None = None) -> Response:
    every = {webhook.id: webhook for webhook in manage.every(admin)}
    if webhook_id not in every:
        raise NotFound.among("webhook", webhook_id, every)
    deliveries = manage.messages(admin, webhook_id, manage.Listing(state=state, limit=DELIVERIES))
    return page(request, "connections/webhook.html", webhook=every[webhook_id], deliveries=deliveries, state=state)


@router.post("/{webhook_id}/test")
def try_webhook(request: Request, admin: Admin, webhook_id: PathName) -> Response:
    return page(request, "connections/trial.html", trial=manage.try_out(admin, webhook_id))


@router.post("/{webhook_id}/rotate")
def rotate_secret(request: Request, admin: Admin, webhook_id: PathName) -> Response:
    return page(request, "connections/secret.html", new=manage.rotate(admin, webhook_id, manage.Rotation()))


@router.post("/{webhook_id}/retry")
def retry_messages(admin: Admin, webhook_id: PathName) -> Response:
    return _back(webhook_id, f"Queued {counted(manage.retry(admin, webhook_id), 'message')} to be sent now.")


@router.post("/{webhook_id}/disable")
def disable_webhook(admin: Admin, webhook_id: PathName) -> Response:
    manage.disable(admin, webhook_id)
    return _back(webhook_id, "Disabled. Nothing is sent to it.")


@router.post("/{webhook_id}/enable")
def enable_webhook(admin: Admin, webhook_id: PathName) -> Response:
    manage.enable(admin, webhook_id)
    return _back(webhook_id, "Enabled. It is sent what happens from now on.")


@router.post("/{webhook_id}/delete")
def delete_webhook(admin: Admin, webhook_id: PathName) -> Response:
    manage.delete(admin, webhook_id)
    return done(url("connections", "webhooks"), "The webhook is deleted.")


def _back(webhook_id: str, message: str) -> Response:
    return done(url("connections", "webhooks", webhook_id), message)
