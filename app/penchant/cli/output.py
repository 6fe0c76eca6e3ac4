"""Prints an answer: as words and tables for people, or as one JSON document."""

import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import orjson
from pydantic_core import to_jsonable_python
from rich.console import Console

from penchant_models.config import Progress
from penchant_models.errors import Option, worded
from penchant_models.printing import PIPED_WIDTH, plain_text, print_blocks
from penchant_models.summary import Block, Note, counted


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
    print_blocks(Console(width=None if sys.stdout.isatty() else PIPED_WIDTH), answer.blocks, as_flag)


def warn(message: str) -> None:
    Console(stderr=True).print(plain_text(message, as_flag, "red"), soft_wrap=True)


@contextmanager
def progress_on_stderr() -> Iterator[Progress]:
    """A spinner on a terminal; a line for each step in a log."""
    if not sys.stderr.isatty():
        yield lambda step: print(f"{plain_text(step, as_flag)}…", file=sys.stderr)
        return
    status = Console(stderr=True).status("")

    def progress(step: str) -> None:
        status.update(plain_text(step, as_flag))
        status.start()

    try:
        yield progress
    finally:
        status.stop()
