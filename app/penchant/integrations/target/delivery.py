"""One call of Target's Delivery API, as decisions and events.

All of the call is checked first. Then come its events, which are safe to repeat and may be refused while a store is
down, and last its decisions, which always come. So a call that fails and is sent again has decided nothing.
"""

import asyncio
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias
from uuid import uuid4

import mmh3
import orjson

from penchant.domain.decisions import Decision, DecisionRequest
from penchant.domain.keys import StoredKey
from penchant.integrations.ignored import count_ignored
from penchant.integrations.target.consent import consent_in_session
from penchant.integrations.target.messages import (
    GLOBAL_MBOX,
    MAX_MBOXES,
    PENCHANT_MBOX,
    DeliveryRequest,
    Details,
    Reply,
)
from penchant.integrations.target.notifications import Reports
from penchant.integrations.target.parameters import Caller, caller_of, checked, ids_to_return
from penchant.integrations.target.tokens import event_token
from penchant.integrations.target.values import Values, flatten
from penchant.serving.access import consent_of
from penchant.serving.decide import decide_all
from penchant.serving.engine import Engine
from penchant.serving.senders import Sender, is_crawler
from penchant.serving.sessions import folded
from penchant.serving.snapshot import Snapshot
from penchant_models.errors import BadInput


class Slot(NamedTuple):
    """An mbox or the page load, with its place in the reply."""

    where: str
    executed: bool
    name: str
    details: Details
    answer: Reply


Asked: TypeAlias = tuple[Slot, DecisionRequest]


class Delivery:
    def __init__(
        self, engine: Engine, key: StoredKey, sender: Sender, session_id: str, request: DeliveryRequest
    ) -> None:
        self._engine, self._key, self._request, self._snapshot = engine, key, request, engine.snapshot
        user_agent = (request.get("context") or {}).get("userAgent")  # by which a back end passes on its visitor's
        self._sender = sender._replace(crawler=True) if user_agent and is_crawler(user_agent) else sender
        ids = ids_to_return(request.get("id"), session_id)
        self._request_id = request.get("requestId") or uuid4().hex
        # No `edgeHost`, which would send the SDK to Adobe, and no `message`, which at.js takes for an error.
        self._reply: Reply = {
            "status": 200,
            "requestId": self._request_id,
            "client": engine.settings.client_code,
            "id": ids,
        }
        self._slots = list(_slots(request, self._reply))
        self._notifications = request.get("notifications") or []
        details = [*(slot.details for slot in self._slots), *self._notifications]
        for one in details:
            flatten(one)
        self._caller, self._values = caller_of(ids, session_id, details), Values(self._snapshot.propensities)
        questions = ((slot, _question(self._snapshot, slot, self._caller, self._values)) for slot in self._slots)
        self._asked = [(slot, question) for slot, question in questions if question]

    @property
    def decisions(self) -> int:
        return len(self._asked)

    async def answer(self, body: bytes) -> bytes:
        """Empty only for a beacon: the Python SDK raises on 204, and the Node SDK on 200 without a body.

        `body` is the request as it came, by which a repeat is known: Node repeats one whose connection broke.
        """
        engine, key = self._engine, self._key
        if key.role == "browser":
            await self._recall_consent()
        is_beacon = bool((self._request.get("context") or {}).get("beacon"))
        orders = [(slot.where, slot.details) for slot in self._slots if slot.executed and slot.details.get("order")]
        if orders or self._notifications:
            reports = Reports(engine, key, self._sender, self._caller, self._values, is_beacon)
            await reports.record(self._request_id, orders, self._notifications)
        if self._values.unfit:
            count_ignored(engine.hot, "target", self._values.unfit)
        if self._notifications:
            self._reply["notifications"] = [{"id": one["id"]} for one in self._notifications]
        # Should there be several pages, they share one deadline and one commit, and still join the session in order.
        deciding = [
            self._decide(page, mmh3.hash_bytes(body, place)[:8].hex() if self._request.get("requestId") else "")
            for place, page in enumerate(_pages(self._asked))
        ]
        await (deciding[0] if len(deciding) == 1 else asyncio.gather(*deciding))
        return b"" if is_beacon else orjson.dumps(self._reply)

    async def _recall_consent(self) -> None:
        caller, is_page_load = self._caller, any(slot.name == GLOBAL_MBOX for slot in self._slots)
        consent = await consent_in_session(
            self._engine, self._key, caller.session_id, caller.consent, is_page_load=is_page_load
        )
        if consent != caller.consent:
            self._caller = caller._replace(consent=consent)
            self._asked = [(slot, asked.model_copy(update={"consent": consent})) for slot, asked in self._asked]

    async def _decide(self, page: list[Asked], digest: str) -> None:
        displayed = [place for place, (slot, asked) in enumerate(page) if slot.executed and _is_shown(slot, asked)]
        requests = _with_all_parameters([asked for _, asked in page])
        decisions = await decide_all(
            self._engine, self._key, requests, self._sender, displayed=displayed, digest=digest
        )
        for (slot, asked), decision in zip(page, decisions, strict=True):
            if _is_shown(slot, asked):
                self._give(slot, asked, decision)

    def _give(self, slot: Slot, asked: DecisionRequest, decision: Decision) -> None:
        option = {"type": "json", "content": self._content(asked, decision), "responseTokens": _about(decision)}
        slot.answer["options"] = [option]
        if consent_of(self._key, asked.consent) and not self._sender.crawler:
            token = event_token(self._key, decision["decision_id"], asked)
            slot.answer["metrics"] = [{"type": "click", "eventToken": token}]
            if not slot.executed:
                option["eventToken"] = token

    def _content(self, asked: DecisionRequest, decision: Decision) -> object:
        if not (asked.placement and decision["experience"]):
            return decision
        content = decision["experience"]["content"]
        if isinstance(content, dict) and self._snapshot.placements[asked.placement].offer_rules:
            return {**content, "offers": decision["offers"]}
        return content


def _slots(request: DeliveryRequest, reply: Reply) -> Iterator[Slot]:
    """Lays out the reply as it goes. The same name may come twice, so answers are told apart by their index."""
    count = 0
    for mode, asked in (("execute", request.get("execute")), ("prefetch", request.get("prefetch"))):
        if asked is None:
            continue
        answers = reply[mode] = {}
        if (page := asked.get("pageLoad")) is not None:
            yield Slot(f"{mode}.pageLoad", mode == "execute", GLOBAL_MBOX, page, answers.setdefault("pageLoad", {}))
        for place, mbox in enumerate(asked.get("mboxes") or ()):
            index = mbox.get("index")
            answer = {"index": place if index is None else index, "name": mbox["name"]}
            answers.setdefault("mboxes", []).append(answer)
            if (count := count + 1) > MAX_MBOXES:
                raise BadInput(f"A call may ask for {MAX_MBOXES} mboxes.", mode)
            yield Slot(f"{mode}.mboxes[{place}]", mode == "execute", mbox["name"], mbox, answer)


def _question(snapshot: Snapshot, slot: Slot, caller: Caller, values: Values) -> DecisionRequest | None:
    """Gives a slot's request, or None for an mbox that is no placement. A page load always adds to the session."""
    fields = {**caller._asdict(), "features": values.features(slot.details), **values.options(slot.details)}
    if slot.name == PENCHANT_MBOX:
        pass
    elif slot.name in snapshot.placements:
        fields["placement"] = slot.name
    elif slot.name == GLOBAL_MBOX and (fields["features"] or fields["viewing"] or "cart" in fields):
        fields["limit"] = 0
    else:
        return None
    return checked(DecisionRequest, fields, slot.where)


def _is_shown(slot: Slot, asked: DecisionRequest) -> bool:
    return asked.placement is not None or slot.name == PENCHANT_MBOX


def _pages(asked: list[Asked]) -> list[list[Asked]]:
    """The slots of a call are one page, but an mbox that contradicts an earlier one starts another."""
    pages, said = list[list[Asked]](), dict[str, object]()
    for slot, request in asked:
        says = folded(request.features) | {f"${name}": value for name, value in _said_of_visit(request).items()}
        if not pages or request.consent != pages[-1][0][1].consent or says | said != said | says:
            pages.append([])
            said = {}
        pages[-1].append((slot, request))
        said |= says
    return pages


def _said_of_visit(request: DecisionRequest) -> dict[str, object]:
    return {
        name: value for name in ("cart", "viewing", "explain") if (value := getattr(request, name)) not in (None, False)
    }


def _with_all_parameters(requests: list[DecisionRequest]) -> list[DecisionRequest]:
    """Each mbox has parameters of its own, and what any of them says of the visitor holds for the page."""
    if len(requests) == 1:
        return requests
    shared: dict[str, object] = {"features": {name: value for one in requests for name, value in one.features.items()}}
    for request in requests:
        shared |= _said_of_visit(request)
    return [request.model_copy(update=shared) for request in requests]


def _about(decision: Decision) -> Reply:
    """Response tokens. The first three have Adobe's names, since the SDKs allow no others on the device."""
    tokens: Reply = {}
    if experience := decision["experience"]:
        tokens["experience.name"] = experience["name"]
    if experiment := decision["experiment"]:
        tokens["activity.name"], tokens["option.name"] = experiment["name"], experiment["arm"]
    tokens["penchant.decision_id"], tokens["penchant.stored"] = decision["decision_id"], decision["stored"]
    if decision["holdback"]:
        tokens["penchant.holdback"] = True
    if decision["degraded"]:
        tokens["penchant.degraded"] = decision["degraded"]
    return tokens
