"""Prints a summary as words and tables, for a terminal. Users' text stays text."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from penchant_models.errors import Spelling, worded
from penchant_models.summary import Block, Facts, Grid, Note

PIPED_WIDTH = 140
_STYLES = {"plain": "", "good": "green", "warning": "yellow", "quiet": "dim"}
_GAP = 3
_LONGEST_WORD = 60


def print_blocks(console: Console, blocks: Iterable[Block], spell: Spelling) -> None:
    after_table = None
    for block in blocks:
        is_table = not isinstance(block, Note)
        if after_table is not None and (is_table or after_table):
            console.print()
        if not isinstance(block, Note) and block.title:
            console.print(plain_text(block.title, spell, "bold"))
        if isinstance(block, Note):
            console.print(plain_text(block.text, spell, _STYLES[block.tone]), soft_wrap=True)
        else:
            _print_unpadded(console, _table(block, console.width, partial(plain_text, spell=spell)))
        after_table = is_table


def plain_text(text: str, spell: Spelling, style: str = "") -> Text:
    """Neither markup nor a terminal's escape codes survive."""
    return Text("".join(c if c.isprintable() or c == "\n" else " " for c in worded(text, spell)), style)


def _print_unpadded(console: Console, table: Table) -> None:
    for segments in console.render_lines(table, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def _table(block: Facts | Grid, room: int, text: Callable[[str], Text]) -> Table:
    if isinstance(block, Facts):
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim")
        table.add_column(overflow="fold")
        for label, fact in block.facts.items():
            table.add_row(text(label), text(fact))
        return table
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    for index, (column, width) in enumerate(zip(block.columns, _widths(block, room, text), strict=True)):
        justify: JustifyMethod = "right" if block.holds_figures(index) else "left"
        table.add_column(text(column), justify=justify, overflow="fold", width=width)
    for row in block.rows:
        table.add_row(*map(text, row))
    return table


def _widths(grid: Grid, room: int, text: Callable[[str], Text]) -> Sequence[int | None]:
    """Narrows the widest columns until the grid fits, but cuts no name in two. If that cannot be, Rich chooses."""
    room -= _GAP * (len(grid.columns) - 1)
    columns = [[text(cell).plain for cell in column] for column in zip(grid.columns, *grid.rows, strict=True)]
    widths = [min(room, max(cell_len(line) for line in "\n".join(column).split("\n"))) for column in columns]
    floors = [min(_LONGEST_WORD, max(map(cell_len, " ".join(column).split()), default=0)) for column in columns]
    if sum(floors) > room:
        return [None] * len(columns)
    while sum(widths) > room:
        widest = max((index for index, floor in enumerate(floors) if widths[index] > floor), key=widths.__getitem__)
        widths[widest] -= 1
    return widths
