"""Gathers the admin API under `/v1/admin`."""

from importlib import import_module
from importlib.util import find_spec

from fastapi import APIRouter

from penchant.api.problems import RESPONSES

router = APIRouter(prefix="/v1/admin", responses=RESPONSES)
for _name in [
    *("models", "audience_search", "audience_export", "site", "items", "baskets", "lifetime", "recommend"),
    *("experiments", "preview", "results", "drift", "audit", "jobs", "webhooks", "target", "people", "keys"),
]:
    if find_spec(f"penchant.api.admin.{_name}"):
        router.include_router(import_module(f"penchant.api.admin.{_name}").router)
