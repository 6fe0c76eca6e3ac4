"""`/v1/admin/target`"""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from penchant.api.admin.access import Admin
from penchant.operations.pool import apart
from penchant.operations.target import audiences, feeds, profiles
from penchant.operations.target.on_device import Reach, reach

router = APIRouter(prefix="/target", tags=["Adobe Target"])


@router.get("/on-device")
def on_device(admin: Admin, browser: bool = False) -> list[Reach]:
    """What Adobe's SDKs can decide from `rules.json`, and why the rest needs the server."""
    return apart(reach, admin, browser=browser)


@router.get("/profiles", response_class=Response)
def profile_files(admin: Admin, options: Annotated[profiles.ProfileOptions, Query()]) -> Response:
    """Every known customer's value bin, segments and audiences, as a zip archive of files for Target."""
    return Response(apart(profiles.zipped_profiles, admin, options), media_type="application/zip")


@router.get("/feed", response_class=Response)
def recommendations_feed(admin: Admin, options: Annotated[feeds.FeedOptions, Query()]) -> Response:
    """The catalogue, or a model's offers for each item, as CSV for Target Recommendations."""
    lines, _ = apart(feeds.feed, admin, options)
    return Response("".join(lines), media_type="text/csv")


@router.post("/push")
def push_audiences(admin: Admin, options: audiences.PushOptions) -> list[audiences.Pushed]:
    """Creates audiences in the Target account that the server's environment names. It is safe to repeat."""
    return apart(audiences.push, admin, options)
