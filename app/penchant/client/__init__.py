"""A typed client for a shop's back end, and its twin for asyncio."""

from penchant.client.asynchronous import AsyncClient
from penchant.client.calls import Refused
from penchant.client.shapes import Event, Line, Question, Slot, Visit
from penchant.client.synchronous import Client

__all__ = ["AsyncClient", "Client", "Event", "Line", "Question", "Refused", "Slot", "Visit"]
