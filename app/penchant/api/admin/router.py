"""Gathers the admin API under `/v1/admin`."""

from fastapi import APIRouter

from penchant.api.admin import (
    audience_export,
    audience_search,
    audit,
    baskets,
    drift,
    experiments,
    items,
    jobs,
    keys,
    lifetime,
    models,
    people,
    preview,
    recommend,
    results,
    site,
    target,
    traits,
    visits,
    webhooks,
)
from penchant.api.problems import RESPONSES

router = APIRouter(prefix="/v1/admin", responses=RESPONSES)
for _area in (
    models,
    audience_search,
    audience_export,
    site,
    items,
    baskets,
    lifetime,
    recommend,
    experiments,
    preview,
    results,
    visits,
    drift,
    audit,
    jobs,
    webhooks,
    target,
    traits,
    people,
    keys,
):
    router.include_router(_area.router)
