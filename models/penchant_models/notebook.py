"""A report as Python prints it, and as a notebook draws it."""

import io
from collections.abc import Iterable
from html import escape

from rich.console import Console

from penchant_models.errors import as_field, worded
from penchant_models.printing import PIPED_WIDTH, print_blocks
from penchant_models.summary import Bars, Block, Facts, Note

_TONES = {"plain": "", "good": "color:#1a7f37", "warning": "color:#b35900", "quiet": "opacity:.7"}


def as_text(blocks: Iterable[Block]) -> str:
    console = Console(file=(text := io.StringIO()), width=PIPED_WIDTH, color_system=None, force_jupyter=False)
    print_blocks(console, blocks, as_field)
    return text.getvalue().rstrip()


def as_html(title: str, bars: Bars | None, blocks: Iterable[Block]) -> str:
    """The HTML has no script and fetches nothing, so it also shows in a notebook that is saved or shared."""
    parts = [f"<h3>{_text(title)}</h3>"]
    if bars:
        parts.append(_bars(bars))
    return f"<div>{''.join([*parts, *map(_block, blocks)])}</div>"


def _block(block: Block) -> str:
    if isinstance(block, Note):
        return f'<p style="{_TONES[block.tone]}">{_text(block.text)}</p>'
    if isinstance(block, Facts):
        return _table(block.title, ([_cell(label, "th"), _cell(fact)] for label, fact in block.facts.items()))
    sides = ["right" if block.holds_figures(column) else "left" for column in range(len(block.columns))]
    head = [_cell(column, "th", side) for column, side in zip(block.columns, sides, strict=True)]
    rows = ([_cell(cell, "td", side) for cell, side in zip(row, sides, strict=True)] for row in block.rows)
    return _table(block.title, [head, *rows])


def _bars(bars: Bars) -> str:
    longest = max((value for _, value in bars.values), default=0) or 1

    def bar(value: float) -> str:
        return f'<td><div style="width:{20 * max(value, 0) / longest:.2f}em;height:1em;background:#3b6fd4"></div></td>'

    rows = ([_cell(label), bar(value), _cell(format(value, bars.spec), side="right")] for label, value in bars.values)
    return _table(bars.title, rows)


def _table(title: str, rows: Iterable[list[str]]) -> str:
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    return f'<h4>{_text(title)}</h4><table style="margin-left:0">{body}</table>'


def _cell(text: str, tag: str = "td", side: str = "left") -> str:
    return f'<{tag} style="text-align:{side};padding:.2em .6em">{_text(text)}</{tag}>'


def _text(text: str) -> str:
    return escape(worded(text))
