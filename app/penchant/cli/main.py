"""The `penchant` command. Only the modules of the command being run are imported."""

import atexit
import gc
import sys
from collections.abc import Collection, Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

from penchant.domain.kinds import KINDS

COMMANDS = {
    "demo": "demo",
    "serve": "serve",
    "score": "scoring",
    "export": "export",
    "apply": "apply",
    "results": "results",
    "feed": "feeds",
    "report": "report",
    "drift": "drift",
    "audit": "audit",
    "worker": "worker",
    "backup": "backup",
    "restore": "restore",
}
GROUPS = {
    "models": ("List versions, promote one, or roll back.", ["models"]),
    "audiences": ("Find, list and export audiences.", ["audience_search", "audiences", "audience_export"]),
    "baskets": ("Ask what sells together.", ["baskets"]),
    "clv": ("Look into customers' values.", ["lifetime"]),
    "offers": ("Work out offers in bulk.", ["recommend"]),
    "items": ("Keep the catalogue.", ["items"]),
    "placements": ("Look at placements.", ["placements"]),
    "experiments": ("Plan, run and read A/B tests.", ["experiments", "analyze"]),
    "events": ("Export the journal.", ["events"]),
    "target": ("Feed an Adobe Target account.", ["target"]),
    "webhooks": ("Tell other systems what happens here.", ["webhooks"]),
    "jobs": ("Start, follow and schedule trainings.", ["jobs"]),
    "customers": ("Export or erase a customer.", ["customers"]),
    "visitors": ("Export or erase a visitor.", ["visitors"]),
    "keys": ("Create, rotate and revoke keys.", ["keys"]),
}


def build_app(arguments: Sequence[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_penchant)
    for name in _named(arguments[:1], [*COMMANDS, "train", *GROUPS]):
        if name == "train":
            from penchant.cli import train

            app.add_typer(train.commands(_named(arguments[1:2], KINDS)), name=name)
        elif name in COMMANDS:
            app.add_typer(_commands_in(COMMANDS[name]))
        else:
            purpose, modules = GROUPS[name]
            group = typer.Typer(no_args_is_help=True, help=purpose)
            for module in _named(arguments[1:2], modules):
                group.add_typer(_commands_in(module))
            app.add_typer(group, name=name)
    return app


def _named(argument: Sequence[str], known: Collection[str]) -> Collection[str]:
    """The one that was asked for, or all of them, for the help and for suggestions."""
    return argument if argument and argument[0] in known else known


def _commands_in(module: str) -> typer.Typer:
    commands: typer.Typer = import_module(f"penchant.cli.{module}").app
    return commands


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"penchant {version('penchant')}")
        raise typer.Exit


def _penchant(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Learn who is likely to buy and why, and answer every visit with a segment, an experience and offers."""


def main() -> None:
    # Imports make millions of objects that never die. Walking them again and again cost a fifth of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):  # Windows would give a pipe its code page, which lacks most letters
        sys.stdout.reconfigure(encoding="utf-8")
    build_app(sys.argv[1:])(prog_name="penchant")
