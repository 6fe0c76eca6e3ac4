"""What a job may read: an upload, a source that the operator configured, or the journal. Never a caller's path."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import TypeAdapter, ValidationError

from penchant.domain.errors import NotFound
from penchant.domain.jobs import UPLOAD_PREFIX, Source
from penchant.domain.names import Name
from penchant.domain.reading import ReadOptions
from penchant.domain.sources import JOURNAL
from penchant.domain.validation import first_complaint
from penchant.operations.installation import Installation
from penchant.operations.jobs import uploads
from penchant.operations.jobs.upkeep import SCRATCH_PREFIX
from penchant_models.errors import BadInput


def source_names(installation: Installation) -> list[str]:
    return sorted(_sources(installation).keys() - uploads.closed_to(installation))


def find(installation: Installation, data: str, field: str = "data") -> Source:
    """Checks that `data` may be read. A refusal does not repeat it, since it might be a URL with a password."""
    uploads.check_open(installation, data, field)
    if data.startswith(UPLOAD_PREFIX):
        try:
            return Source(data=uploads.get(installation, data).id)
        except NotFound as error:
            raise NotFound(str(error), field) from None
    sources = _sources(installation)
    if data == JOURNAL and field == "data":
        return Source(data=JOURNAL)
    if data not in sources:
        known = f"The sources are: {', '.join(sorted(sources))}." if sources else "No source is configured."
        raise BadInput(f"{field} must be an upload's id or a source's name, not a path or a URL. {known}", field)
    return sources[data]


def locate(installation: Installation, source: Source, folder: Path) -> str:
    """DATA, as `penchant train` would be given it on this host. An upload is written below `folder`."""
    is_upload = source.data.startswith(UPLOAD_PREFIX)
    return str(uploads.fetch(installation, source.data, folder)) if is_upload else source.data


@contextmanager
def at_hand(installation: Installation, data: str, asked: ReadOptions) -> Iterator[tuple[str, ReadOptions]]:
    """Where an upload or a source can be read meanwhile, and how."""
    if data == JOURNAL:
        raise BadInput("The journal's columns depend on the kind of model, so they cannot be listed.", "data")
    source = find(installation, data)
    reading = reading_of(source, asked)
    with TemporaryDirectory(prefix=SCRATCH_PREFIX) as folder:
        yield locate(installation, source, Path(folder)), reading


def reading_of(source: Source, asked: ReadOptions) -> ReadOptions:
    """The caller may add to how a source is read, but the operator's choices stand."""
    if asked.query is not None:
        raise BadInput("A job cannot bring its own query. The operator writes it in the sources file.", "reading.query")
    fixed = source.model_dump(include=set(ReadOptions.model_fields), exclude_unset=True)
    return asked.model_copy(update=fixed | {"where": (*source.where, *asked.where)})


def _sources(installation: Installation) -> dict[str, Source]:
    """Read at each use, so that a change needs no restart."""
    path = (installation.settings.sources_file or installation.settings.home / "sources.toml").absolute()
    try:
        sources = TypeAdapter(dict[Name, Source]).validate_python(tomllib.loads(path.read_text("utf-8-sig")))
    except FileNotFoundError:
        return {}
    except ValidationError as error:
        field, fault = first_complaint(error)
        raise BadInput(f"In {path.name}, {field}: {fault}.") from None
    except (OSError, ValueError) as error:
        raise BadInput(f"{path.name} cannot be read: {error}.") from None
    if taken := [name for name in sources if name == JOURNAL or name.startswith(UPLOAD_PREFIX)]:
        raise BadInput(f"In {path.name}, {taken[0]!r} cannot name a source: it stands for the journal or an upload.")
    return {name: _placed(source, path.parent) for name, source in sources.items()}


def _placed(source: Source, folder: Path) -> Source:
    data = os.path.expandvars(source.data)
    return source.model_copy(update={"data": data if "://" in data else str(folder / Path(data).expanduser())})
