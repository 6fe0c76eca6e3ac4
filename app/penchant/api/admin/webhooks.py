"""`/v1/admin/webhooks`"""

from typing import Annotated

from fastapi import APIRouter, Query

from penchant.api.admin.access import Admin, PathName
from penchant.domain.webhooks import Delivery, NewWebhook, Webhook, WebhookOptions, WebhookStatus
from penchant.operations.webhooks import manage

router = APIRouter(prefix="/webhooks", tags=["Webhooks"])


@router.get("")
def list_webhooks(admin: Admin) -> list[WebhookStatus]:
    return manage.every(admin)


@router.post("", status_code=201)
def create_webhook(admin: Admin, options: WebhookOptions) -> NewWebhook:
    """The reply is the only place where its secret is shown."""
    return manage.create(admin, options)


@router.delete("/{webhook_id}", status_code=204)
def delete_webhook(admin: Admin, webhook_id: PathName) -> None:
    manage.delete(admin, webhook_id)


@router.get("/{webhook_id}/messages")
def list_messages(admin: Admin, webhook_id: PathName, listing: Annotated[manage.Listing, Query()]) -> list[Delivery]:
    """The newest first."""
    return manage.messages(admin, webhook_id, listing)


@router.post("/{webhook_id}/test")
def test_webhook(admin: Admin, webhook_id: PathName) -> manage.Trial:
    """Sends a `webhook.test` message now, and tells what came of it."""
    return manage.try_out(admin, webhook_id)


@router.post("/{webhook_id}/retry")
def retry_webhook(admin: Admin, webhook_id: PathName) -> dict[str, int]:
    """Queues all its undelivered messages to be sent now."""
    return {"queued": manage.retry(admin, webhook_id)}


@router.post("/{webhook_id}/rotate")
def rotate_secret(admin: Admin, webhook_id: PathName, rotation: manage.Rotation | None = None) -> NewWebhook:
    return manage.rotate(admin, webhook_id, rotation or manage.Rotation())


@router.post("/{webhook_id}/disable")
def disable_webhook(admin: Admin, webhook_id: PathName) -> Webhook:
    return manage.disable(admin, webhook_id)


@router.post("/{webhook_id}/enable")
def enable_webhook(admin: Admin, webhook_id: PathName) -> Webhook:
    return manage.enable(admin, webhook_id)
