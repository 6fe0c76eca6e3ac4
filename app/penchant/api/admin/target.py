"""`/v1/admin/target`"""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from penchant.api.admin.access import Admin
from penchant.operations import target, target_files
from penchant.operations.pool import apart

router = APIRouter(prefix="/target", tags=["Adobe Target"])


@router.get("/on-device")
def on_device(admin: Admin, browser: bool = False) -> list[target.Reach]:
    """What Adobe's SDKs can decide from `rules.json`, and why the rest needs the server."""
    return apart(target.on_device, admin, browser=browser)


@router.get("/profiles", response_class=Response)
def profile_files(admin: Admin, options: Annotated[target_files.ProfileOptions, Query()]) -> Response:
    """Every known customer's value bin, segments and audiences, as a zip archive of files for Target."""
    return Response(apart(target_files.zipped_profiles, admin, options), media_type="application/zip")


@router.get("/feed", response_class=Response)
def recommendations_feed(admin: Admin, options: Annotated[target_files.FeedOptions, Query()]) -> Response:
    """The catalogue, or a model's offers for each item, as CSV for Target Recommendations."""
    lines, _ = apart(target_files.feed, admin, options)
    return Response("".join(lines), media_type="text/csv")


@router.post("/push")
def push_audiences(admin: Admin, options: target.PushOptions) -> list[target.Pushed]:
    """Creates audiences in the Target account that the server's environment names. It is safe to repeat."""
    return apart(target.push, admin, options)
