"""The `penchant` command. Only the modules of the command being run are imported."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

COMMANDS = {
    "demo": "demo",
    "serve": "serve",
    "score": "scoring",
    "export": "export",
    "apply": "apply",
    "results": "results",
    "feed": "feeds",
}
GROUPS = {
    "train": ("Learn a model from a file.", ["train"]),
    "models": ("List versions, promote one, or roll back.", ["models"]),
    "audiences": ("Find, list and export audiences.", ["audience_search", "audiences", "audience_export"]),
    "baskets": ("Ask what sells together.", ["baskets"]),
    "clv": ("Look into customers' values.", ["lifetime"]),
    "offers": ("Work out offers in bulk.", ["recommend"]),
    "items": ("Keep the catalogue.", ["items"]),
    "placements": ("Look at placements.", ["placements"]),
    "experiments": ("Plan, run and read A/B tests.", ["experiments"]),
    "events": ("Export the journal.", ["events"]),
    "keys": ("Create, rotate and revoke keys.", ["keys"]),
}


def build_app(arguments: Sequence[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_penchant)
    known = [*COMMANDS, *GROUPS]
    for name in arguments[:1] if arguments and arguments[0] in known else known:
        if name in COMMANDS:
            app.add_typer(_commands_in(COMMANDS[name]))
        else:
            purpose, modules = GROUPS[name]
            group = typer.Typer(no_args_is_help=True, help=purpose)
            for module in modules:
                group.add_typer(_commands_in(module))
            app.add_typer(group, name=name)
    return app


def _commands_in(module: str) -> typer.Typer:
    if find_spec(f"penchant.cli.{module}") is None:
        return typer.Typer()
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
    build_app(sys.argv[1:])(prog_name="penchant")
