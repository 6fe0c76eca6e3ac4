"""These pages' routes, together."""

from fastapi import APIRouter

from penchant.console.desk import designs, experiments, health, jobs, keys, live, placements, playground, start

router = APIRouter()
for pages in (start, placements, designs, experiments, live, health, playground, jobs, keys):
    router.include_router(pages.router)
