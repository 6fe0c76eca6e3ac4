"""Adding, changing, trying and removing outgoing webhooks."""

import asyncio
import base64
import secrets
from contextlib import aclosing

from pydantic import Field
from sqlalchemy import Connection

from penchant.domain.errors import Conflict
from penchant.domain.webhooks import Delivery, NewWebhook, State, StoredWebhook, Webhook, WebhookOptions, WebhookStatus
from penchant.operations.installation import Installation
from penchant.storage import revocations, site
from penchant.storage.webhooks import deliveries, outbox
from penchant.storage.webhooks.registry import webhooks
from penchant_models.config import Strict
from penchant_models.errors import BadInput

MAX_WEBHOOKS = 20


class Rotation(Strict):
    grace_hours: float = Field(24, ge=0, le=24 * 90)
    """How long messages are signed with the old secret too."""


class Listing(Strict):
    state: State | None = None
    """Only the messages in this state."""
    limit: int = Field(20, ge=1, le=1000)
    """The most messages to list."""


class Trial(Strict):
    delivered: bool
    outcome: str


def every(installation: Installation) -> list[WebhookStatus]:
    with installation.database.read() as connection:
        stored, counts = webhooks.all(connection).values(), deliveries.counts(connection)
    oldest_first = sorted(stored, key=lambda webhook: webhook.created_at)
    return [WebhookStatus.model_validate(dict(_public(webhook)) | counts[webhook.id]) for webhook in oldest_first]


def create(installation: Installation, options: WebhookOptions) -> NewWebhook:
    from penchant.integrations.webhooks.sender import check_url

    check_url(options.url, installation.settings.webhook_networks)
    webhook = NewWebhook(**dict(options), id=secrets.token_hex(4), created_at=installation.now(), secret=_secret())
    with installation.change("create webhook", webhook.id) as connection:
        if len(webhooks.all(connection)) >= MAX_WEBHOOKS:
            raise Conflict(f"There are {MAX_WEBHOOKS} webhooks, which is the limit. Delete one first.")
        if unknown := set(options.audience) - site.audiences.all(connection).keys():
            raise BadInput(f"There is no audience {min(unknown)!r}.", "audience")
        webhooks.put(connection, webhook.id, StoredWebhook(**dict(webhook)))
    return webhook


def rotate(installation: Installation, webhook_id: str, rotation: Rotation) -> NewWebhook:
    with installation.change("rotate webhook secret", webhook_id) as connection:
        old = webhooks.get(connection, webhook_id)
        revocations.add(connection, [old.hash])
        retiring = old.retiring(old.secret, installation.now(), rotation.grace_hours)
        webhook = _update(connection, webhook_id, secret=_secret(), **retiring)
    return NewWebhook(**dict(_public(webhook)), secret=webhook.secret)


def disable(installation: Installation, webhook_id: str) -> Webhook:
    with installation.change("disable webhook", webhook_id) as connection:
        deliveries.give_up(connection, webhook_id, "The webhook was disabled.")
        return _public(_update(connection, webhook_id, disabled=f"By {installation.actor}."))


def enable(installation: Installation, webhook_id: str) -> Webhook:
    with installation.change("enable webhook", webhook_id) as connection:
        return _public(_update(connection, webhook_id, disabled=None))


def delete(installation: Installation, webhook_id: str) -> None:
    with installation.change("delete webhook", webhook_id) as connection:
        revocations.add(connection, [webhooks.get(connection, webhook_id).hash])
        webhooks.delete(connection, webhook_id)
    deliveries.remove_orphans(installation.database)


def retry(installation: Installation, webhook_id: str) -> int:
    """Queues all its undelivered messages to be sent now, and counts them."""
    with installation.change("retry webhook", webhook_id) as connection:
        if webhooks.get(connection, webhook_id).disabled:
            raise Conflict(f"The webhook {webhook_id} is disabled. Enable it first.")
        return deliveries.queue_again(connection, webhook_id, installation.now())


def messages(installation: Installation, webhook_id: str, listing: Listing) -> list[Delivery]:
    with installation.database.read() as connection:
        webhooks.get(connection, webhook_id)
        return deliveries.latest(connection, webhook_id, listing.state, listing.limit)


def try_out(installation: Installation, webhook_id: str) -> Trial:
    """Sends a `webhook.test` message from this process, once and past the queue."""
    from penchant.integrations.webhooks.sender import Sender

    with installation.database.read() as connection:
        webhook = webhooks.get(connection, webhook_id)
    message = outbox.new_message_id(), outbox.body_of("webhook.test", {"webhook": webhook_id}, installation.now())

    async def send() -> Trial:
        async with aclosing(Sender(installation.settings.webhook_networks)) as sender:
            (outcome,) = await sender.send(webhook, [message])
        return Trial(delivered=outcome.delivered, outcome=outcome.text)

    return asyncio.run(send())


def _update(connection: Connection, webhook_id: str, **fields: object) -> StoredWebhook:
    webhook = webhooks.get(connection, webhook_id).model_copy(update=fields)
    webhooks.put(connection, webhook_id, webhook)
    return webhook


def _secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def _public(webhook: StoredWebhook) -> Webhook:
    return Webhook(**webhook.model_dump(include=set(Webhook.model_fields)))
