"""Reads a catalogue and finds each item's similar items."""

from pathlib import Path

from penchant.domain.versions import Gate
from penchant.tables.survey import ColumnType
from penchant.training.run import Run, Trained
from penchant.training.similar.options import Options
from penchant.training.similar.orders import latest_orders
from penchant_models.errors import BadInput
from penchant_models.similar.config import SimilarConfig
from penchant_models.similar.fit import fit
from penchant_models.similar.rules import MAX_CHARACTERS


def train(run: Run[Options]) -> Trained:
    options, table = run.options, run.table
    config = SimilarConfig(
        id=(item := table.column("id", options.id)),
        text=tuple(table.column("text", name) for name in options.text or [None]),
        attribute=tuple(table.column("attribute", name) for name in options.attribute),
        truth=options.truth and table.column("truth", options.truth),
        rules=options.rules and _read_rules(options.rules),
        **options.model_dump(include={"polarity", "neighbours"}),
    )
    types: dict[str, ColumnType] = dict.fromkeys([*config.text, *config.attribute], "text")
    types |= dict.fromkeys(filter(None, [item, config.truth]), "id")
    model = fit(table.read(types), config, run.progress, orders=latest_orders(run.database))
    report = model.report
    if report.rows_without_id:
        run.notes.append(f"Skipped {report.rows_without_id:,} rows without an id.")
    if report.repeated_rows:
        run.notes.append(f"{report.repeated_rows:,} rows repeat an id; such an item takes its commonest values.")
    reason = f"{report.items - report.without_neighbours:,} of {report.items:,} items have similar items."
    return Trained(Gate(passed=True, reason=reason), report, model.scorer.save())


def _read_rules(path: str) -> str:
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the rules in {path}: {error.strerror}.", "rules") from None
    except UnicodeDecodeError:
        raise BadInput(f"The rules in {path} are not UTF-8 text. Save the file as UTF-8.", "rules") from None
