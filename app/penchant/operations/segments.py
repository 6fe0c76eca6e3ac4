"""A propensity model's segments, and giving one a title of one's own."""

from penchant.domain.errors import Conflict, NotFound
from penchant.domain.kinds import PROPENSITY
from penchant.domain.segments import Retitling, Titles
from penchant.operations import models
from penchant.operations.installation import Installation
from penchant.storage import segments
from penchant_models.errors import BadInput
from penchant_models.segments.report import Segment
from penchant_models.values import fold


def of_model(installation: Installation, model: str, version: int | None = None) -> tuple[Segment, ...]:
    return models.stored(installation, model, version).of(PROPENSITY).report.segments.segments


def titles(installation: Installation, model: str | None = None) -> dict[str, str]:
    """The title of each segment of that propensity model, or of the main one, by name. Any other has none."""
    name = model or next(iter(models.live_names(installation, PROPENSITY.name)), None)
    try:
        return {segment.name: segment.title for segment in of_model(installation, name)} if name else {}
    except (NotFound, Conflict, BadInput):
        return {}


def rename(
    installation: Installation, model: str, segment: str, wanted: Retitling, version: int | None = None
) -> Segment:
    """`segment` is its name or its present title. The name stays, and the title follows it into later versions."""
    known = of_model(installation, model, version)
    by_word = {fold(each.title): each.name for each in known} | {fold(each.name): each.name for each in known}
    if not (name := by_word.get(fold(segment))):
        raise NotFound.among("segment", segment, [each.name for each in known])
    if by_word.get(fold(wanted.title), name) != name:
        raise Conflict(f"Another segment of {model} is already called {wanted.title!r}.", "title")
    with installation.change("rename segment", f"{model}: {name}") as connection:
        titles = segments.given_titles(connection, model) | {name: wanted.title}
        segments.titles.put(
            connection, model, Titles(by_segment={key: title for key, title in titles.items() if title})
        )
    return next(each for each in of_model(installation, model, version) if each.name == name)
