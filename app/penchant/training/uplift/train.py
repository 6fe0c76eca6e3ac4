"""Reads a test's rows, fits an uplift model, and says whether it may go live."""

import polars as pl

from penchant.domain.sources import JOURNAL
from penchant.domain.versions import Gate
from penchant.storage.segments import segments
from penchant.tables.table import Table
from penchant.training.propensity.train import column_types, with_real_names
from penchant.training.run import Run, Trained
from penchant.training.uplift.options import Options
from penchant_models.errors import BadInput, Option
from penchant_models.uplift.config import UpliftConfig
from penchant_models.uplift.fit import fit
from penchant_models.uplift.randomisation import named_like_outcome
from penchant_models.uplift.report import UpliftReport
from penchant_models.uplift.study import sampled


def train(run: Run[Options]) -> Trained:
    if run.options.experiment and run.data != JOURNAL:
        raise BadInput(f"Give either a file or {Option('experiment')}, not both.", "experiment")
    config = _config(run.options, run.table)
    types = column_types(config.for_features())
    types[config.arm] = "id"
    for dropped in config.drop:
        types[dropped] = "text"
    rows = sampled(run.table.batches(types, others=True), config.seed, run.notes)
    model = fit(rows, config, run.progress, typed=True)
    run.notes += model.report.notes
    doubtful = [name for name in model.scorer.features if named_like_outcome(name) and name not in config.keep]
    if doubtful and run.data != JOURNAL:
        run.notes.append(
            f"Named like an outcome, but no different between the arms, and so used: {', '.join(doubtful)}. Leave out "
            f"with {Option('drop')} whatever was not known before the arm was given."
        )
    differ = model.report.effects_differ
    return Trained(
        gate=Gate(
            passed=differ, reason="Effects differ between visitors beyond chance." if differ else model.report.verdict
        ),
        report=model.report,
        scorer=model.scorer.save(),
        rows={"evidence": model.rows},
        tables=[(segments, _segment_rows(model.report))],
        audiences=model.report.audiences,
    )


def _segment_rows(report: UpliftReport) -> pl.DataFrame:
    """The rows of the `segments` table. Those who are won over count as above average."""
    return pl.DataFrame(
        segment.model_dump(include={"name", "share", "description"})
        | {
            "rank": rank,
            "above_average": segment.response == "won over",
            "rule": segment.rule and segment.rule.model_dump_json(),
        }
        for rank, segment in enumerate(report.segments, 1)
    )


def _config(options: Options, table: Table) -> UpliftConfig:
    """The settings, with each column spelled as the table spells it."""
    if missing := [name for name in ("arm", "control", "metric") if getattr(options, name) is None]:
        raise BadInput(
            f"Say which column holds the arm, which arm is the control, and which column is the outcome. Missing: "
            f"{', '.join(str(Option(name)) for name in missing)}. The columns are: {', '.join(table.columns)}.",
            missing[0],
        )
    settings = options.model_dump(exclude={"experiment"})
    for option in "arm", "metric", "probability":
        settings[option] = settings[option] and table.column(option, settings[option])
    settings["drop"] = [table.column("drop", name) for name in options.drop]
    features = with_real_names(UpliftConfig(**settings).for_features(), table)
    return UpliftConfig(**settings | features.model_dump(include={"keep", "categorical", "id", "days", "rename"}))
