"""`penchant results`"""

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.operations.installation import Installation
from penchant.operations.results import Question, note_on_unconverted, results
from penchant_models.summary import Grid, Note, shown

app = typer.Typer()


@command(app, "results")
def show_results(installation: Installation, question: Question) -> Answer:
    """Show displays, clicks, conversions and revenue. Only an experiment shows what caused them."""
    found = results(installation, question)
    if not found:
        return Answer(found, [Note(f"There are no such decisions or orders in the last {question.days:g} days.")])
    columns = ["Placement", question.by.capitalize(), "Decisions", "Sessions", "Displays", "Clicks", "Conversions"]
    rows = [
        [
            *(r.placement or "(none)", r.title or r.name or "(none)"),
            *map(shown, (r.decisions, r.sessions, r.displays, r.clicks, r.conversions)),
            shown(r.revenue, ",.2f"),
        ]
        for r in found
    ]
    first = question.by == "placement"
    grid = Grid("", [*columns, "Revenue"][first:], [row[first:] for row in rows])
    return Answer(found, [grid, *note_on_unconverted(row.unconverted for row in found)])
