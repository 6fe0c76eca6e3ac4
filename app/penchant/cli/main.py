"""The `penchant` command. Only the modules of the command being run are imported."""

import atexit
import gc
import sys
from collections.abc import Collection, Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated, NamedTuple

import typer


class Entry(NamedTuple):
    purpose: str
    modules: Sequence[str]
    is_group: bool = True
    """Otherwise its module registers it under its name."""


def _alone(purpose: str, module: str) -> Entry:
    return Entry(purpose, [module], is_group=False)


SECTIONS = {
    "Try it": {"demo": _alone("Train on a simulated airline, and serve it.", "demo")},
    "Learn": {
        "train": _alone("Learn a model from a file, a database or the journal.", "train"),
        "models": Entry("List versions, promote one, roll back or retrain.", ["models"]),
        "jobs": Entry("Start, follow and schedule trainings.", ["jobs"]),
        "orders": Entry("Import past orders.", ["orders"]),
        "feed": _alone("Turn an Adobe Analytics Data Feed into tables to train on.", "feeds"),
    },
    "Use a model": {
        "segments": Entry("List segments, and give one a title.", ["segments"]),
        "audiences": Entry("Find, measure and export audiences.", ["audience_search", "audiences", "audience_export"]),
        "score": _alone("Score every row of a file.", "scoring"),
        "baskets": Entry("Ask what sells together.", ["baskets"]),
        "clv": Entry("Look into customers' lifetime values.", ["lifetime"]),
        "offers": Entry("Work out offers in bulk.", ["recommend"]),
        "export": _alone("Write one of a model's tables to a file.", "export"),
        "report": _alone("Write a model's figures and plots as one HTML file.", "report"),
    },
    "Decide": {
        "serve": _alone("Answer decisions and take events over HTTP.", "serve"),
        "keys": Entry("Create, rotate and revoke keys.", ["keys"]),
        "apply": _alone("Set up audiences and placements from a file.", "apply"),
        "placements": Entry("List and delete placements.", ["placements"]),
        "items": Entry("Import and edit the catalogue.", ["items"]),
    },
    "Measure": {
        "experiments": Entry("Plan, run and read A/B tests.", ["experiments", "analyze"]),
        "results": _alone("Show displays, clicks, conversions and revenue.", "results"),
        "drift": _alone("Compare live visitors with what a model learned from.", "drift"),
        "events": Entry("Export the journal, or void wrong events.", ["events"]),
        "currency": Entry("Name the currency of sales, and the rates of others.", ["currency"]),
        "audit": _alone("See who changed what, and how groups are treated.", "audit"),
    },
    "Connect": {
        "target": Entry("Feed an Adobe Target account.", ["target"]),
        "webhooks": Entry("Tell other systems what happens here.", ["webhooks"]),
    },
    "Operate": {
        "worker": _alone("Run jobs and schedules.", "worker"),
        "backup": _alone("Write the whole installation to one file.", "backup"),
        "restore": _alone("Return to a backup.", "restore"),
        "customers": Entry("Import customers' traits, or export or erase a customer.", ["customers"]),
        "prune": _alone("Delete the journal's expired rows now.", "prune"),
        "visitors": Entry("Export or erase a visitor.", ["visitors"]),
    },
}


def build_app(arguments: Sequence[str]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
    )
    app.callback(epilog=_contents())(_penchant)
    asked, *rest = [word for word in arguments if not word.startswith("-")] or [""]
    for entries in SECTIONS.values():
        for name, entry in entries.items():
            if name == asked:
                _add(app, name, entry, rest[:1])
            else:  # only to be suggested
                app.add_typer(typer.Typer(), name=name, hidden=True)
    return app


def _contents() -> str:
    """The commands by section. A paragraph that begins with a backspace is printed as it stands."""
    return "\n\n".join(
        "\n".join(["\b", f"{section}:", *(f"  {name:<12} {entry.purpose}" for name, entry in entries.items())])
        for section, entries in SECTIONS.items()
    )


def _add(app: typer.Typer, name: str, entry: Entry, next_word: Sequence[str]) -> None:
    if name == "train":
        from penchant.cli import train
        from penchant.domain.kinds import KINDS

        app.add_typer(train.commands(_named(next_word, KINDS), next_word), name=name)
        return
    parent = app
    if entry.is_group:
        parent = typer.Typer(no_args_is_help=True, help=entry.purpose)
        app.add_typer(parent, name=name)
    for module in _named(next_word, entry.modules):
        parent.add_typer(import_module(f"penchant.cli.{module}").app)


def _named(argument: Sequence[str], known: Collection[str]) -> Collection[str]:
    """The one that was asked for, or all of them, for the help and for suggestions."""
    return argument if argument and argument[0] in known else known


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
