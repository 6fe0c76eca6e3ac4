"""Journals the decisions that an SDK made on the device, and enrols their visitors, when it reports their display."""

import logging
from functools import cache
from hashlib import blake2s
from time import monotonic

from penchant.domain.decision_ids import decision_id_of
from penchant.domain.errors import Unavailable
from penchant.domain.events import Event
from penchant.domain.keys import StoredKey
from penchant.integrations.target.messages import Notification
from penchant.integrations.target.on_device import rules_for
from penchant.serving.access import customer_of
from penchant.serving.choice import in_holdback, treat
from penchant.serving.engine import Engine
from penchant.serving.events import DEADLINES_OF_PATIENCE
from penchant.serving.feedback import learning_weight
from penchant.serving.journal import Decided
from penchant.serving.senders import Sender
from penchant.storage import journal
from penchant.storage.decisions import DecisionRow

log = logging.getLogger(__name__)


async def device_decision(
    engine: Engine, key: StoredKey, sender: Sender, token: str, notification: Notification, event: Event
) -> list[tuple[str, Decided]]:
    """The decision's id and journal entry; nothing if the rules have changed since, or the server would disagree.

    The token tells which audiences the device found. The holdback and the arm follow from the visitor's id.
    """
    shown = (await rules_for(engine.snapshot, key)).shown.get(token)
    if shown is None or not (visitor_id := event.visitor_id) or not event.session_id:
        return []
    held = in_holdback(shown.live.placement, engine.settings.client_code, visitor_id)
    treatment = treat(shown.live, shown.audiences, held, lambda experiment: experiment.enrol(visitor_id))
    if treatment.content != shown.content:
        _warn_of_client_code(engine.settings.client_code)
        return []
    at, placement, enrolment = engine.database.clock.now(), shown.live.placement.name, treatment.enrolment
    chance = int.from_bytes(blake2s(event.id.encode(), digest_size=4).digest())
    row: DecisionRow = {
        "id": decision_id_of(event.session_id, notification["timestamp"] / 1000, chance),
        "at": at,
        "session_id": event.session_id,
        "visitor_id": visitor_id,
        "customer_id": customer_of(key, event, at),
        "sequence": None,
        "placement": placement,
        "experience": treatment.experience,
        "holdback": treatment.holdback,
        "weight": learning_weight(shown.live, shown.audiences, treatment, visitor_id),
        "experiment": enrolment[0].name if enrolment else None,
        "arm": enrolment[1].arm.name if enrolment else None,
        "segment": None,
        "value_bin": None,
        "features": {},
        "cart": [],
        "versions": {},
        "scores": {},
        "segments": {},
        "audiences": shown.audiences,
        "offers": [],
        "degraded": [],
        "visitor_is_customer": event.visitor_is_customer,
        "address_hash": sender.address_hash,
    }
    exposure = (
        enrolment[0].exposure(enrolment[1], visitor_id, at, address_hash=sender.address_hash) if enrolment else None
    )
    return [(row["id"], Decided(journal.encode(row), exposure, (placement, treatment.experience)))]


async def store(engine: Engine, decided: Decided) -> None:
    deadline = monotonic() + engine.deadline_seconds * DEADLINES_OF_PATIENCE
    if engine.journal.away or not await engine.journal.add_decisions([decided], deadline):
        raise Unavailable("The database is not available.")


@cache
def _warn_of_client_code(client_code: str) -> None:
    log.warning("A Target SDK showed what the server would not have. Its `client` must be %r.", client_code)
