"""Training from Penchant's own journal. Each kind makes a table of it, and is then trained as if on a file."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import polars as pl
from pydantic import ValidationError

from penchant.domain.reading import ReadOptions
from penchant.domain.sources import data_file_fields
from penchant.domain.validation import complaint
from penchant.training.run import Options, Run
from penchant_models.errors import BadInput, Option

_OF_ONE_PERIOD = ("since", "until", "as_of", "holdout_from")


class Journalled(NamedTuple):
    rows: pl.DataFrame
    settings: dict[str, object]
    """The options that name these rows' columns, and None for those that name a column which the journal lacks."""


def from_journal(run: Run[Options], read: Callable[[Run[Options]], Journalled]) -> Run[Options]:
    """An option that was not given is the live version's, unless it names a file, a column or a period."""
    if run.reading != ReadOptions(where=run.reading.where):
        raise BadInput("The options for reading a file do not apply to the journal. For a file, write ./journal.")
    shape, given = type(run.options), run.options.model_dump(exclude_unset=True)
    inherited = {}
    if run.forerunner:
        spent = {*_OF_ONE_PERIOD, *data_file_fields(shape)}
        inherited = {name: value for name, value in run.forerunner.origin.options.items() if name not in spent}
        run.notes.append(f"Options that were not given are those of version {run.forerunner.version.version}.")
    rows, settings = read(replace(run, options=_checked(shape, inherited | given)))
    for name, setting in settings.items():
        if isinstance(setting, str | None) and given.get(name) not in (None, setting):
            raise BadInput(f"{Option(name)} does not apply to the journal.", name)
    return replace(run, options=_checked(shape, inherited | given | settings), rows=rows)


def _checked(shape: type[Options], options: Mapping[str, object]) -> Options:
    try:
        return shape.model_validate(options)
    except ValidationError as error:
        raise BadInput(f"With the live version's other options, {complaint(error.errors()[0])}.") from None
