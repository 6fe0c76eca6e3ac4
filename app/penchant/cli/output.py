"""Prints an answer: as words and tables for people, or as one JSON document. Users' text stays text."""

import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import orjson
from pydantic_core import to_jsonable_python
from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from penchant_models.config import Progress
from penchant_models.errors import Option, worded
from penchant_models.summary import Block, Facts, Grid, Note, counted

_STYLES = {"plain": "", "good": "green", "warning": "yellow", "quiet": "dim"}
_PIPED_WIDTH = 140
_GAP = 3
_LONGEST_WORD = 60


@dataclass(frozen=True)
class Answer:
    data: object
    """For `--json`: Pydantic models, dataclasses and plain values."""
    blocks: Iterable[Block]
    status: int = 0


def written(rows: int, out: Path | str) -> Answer:
    return Answer({"rows": rows, "out": out}, [Note(f"Wrote {counted(rows, 'row')} to {out}.")])


def flag(field: str) -> str:
    """The field as an option of a command."""
    return "--" + field.replace("_", "-")


def as_flag(option: Option, quote: Callable[[str], str] = shlex.quote) -> str:
    return flag(option.field) + ("" if option.value is None else f" {quote(str(option.value))}")


def show(answer: Answer, *, as_json: bool) -> None:
    if as_json:
        # orjson writes NaN and the infinities as null.
        document = orjson.dumps(to_jsonable_python(answer.data), option=orjson.OPT_INDENT_2).decode()
        print(worded(document, lambda option: as_flag(option, quote=str)))  # a shell's quotes could end a JSON string
        for block in answer.blocks if answer.status else ():
            if isinstance(block, Note) and block.tone == "warning":
                warn(block.text)
        return
    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    after_table = None
    for block in answer.blocks:
        is_table = not isinstance(block, Note)
        if after_table is not None and (is_table or after_table):
            console.print()
        if not isinstance(block, Note) and block.title:
            console.print(_text(block.title, "bold"))
        if isinstance(block, Note):
            console.print(_text(block.text, _STYLES[block.tone]), soft_wrap=True)
        else:
            _print_unpadded(console, _table(block, console.width))
        after_table = is_table


def warn(message: str) -> None:
    Console(stderr=True).print(_text(message, "red"), soft_wrap=True)


@contextmanager
def progress_on_stderr() -> Iterator[Progress]:
    """A spinner on a terminal; a line for each step in a log."""
    if not sys.stderr.isatty():
        yield lambda step: print(f"{_text(step)}…", file=sys.stderr)
        return
    status = Console(stderr=True).status("")

    def progress(step: str) -> None:
        status.update(_text(step))
        status.start()

    try:
        yield progress
    finally:
        status.stop()


def _text(text: str, style: str = "") -> Text:
    """Neither markup nor a terminal's escape codes survive."""
    return Text("".join(c if c.isprintable() or c == "\n" else " " for c in worded(text, as_flag)), style)


def _print_unpadded(console: Console, table: Table) -> None:
    for segments in console.render_lines(table, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def _table(block: Facts | Grid, room: int) -> Table:
    if isinstance(block, Facts):
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim")
        table.add_column(overflow="fold")
        for label, fact in block.facts.items():
            table.add_row(_text(label), _text(fact))
        return table
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    for index, (column, width) in enumerate(zip(block.columns, _widths(block, room), strict=True)):
        justify: JustifyMethod = "right" if block.holds_figures(index) else "left"
        table.add_column(_text(column), justify=justify, overflow="fold", width=width)
    for row in block.rows:
        table.add_row(*map(_text, row))
    return table


def _widths(grid: Grid, room: int) -> Sequence[int | None]:
    """Narrows the widest columns until the grid fits, but cuts no name in two. If that cannot be, Rich chooses."""
    room -= _GAP * (len(grid.columns) - 1)
    columns = [[_text(cell).plain for cell in column] for column in zip(grid.columns, *grid.rows, strict=True)]
    widths = [min(room, max(cell_len(line) for line in "\n".join(column).split("\n"))) for column in columns]
    floors = [min(_LONGEST_WORD, max(map(cell_len, " ".join(column).split()), default=0)) for column in columns]
    if sum(floors) > room:
        return [None] * len(columns)
    while sum(widths) > room:
        widest = max((index for index, floor in enumerate(floors) if widths[index] > floor), key=widths.__getitem__)
        widths[widest] -= 1
    return widths
