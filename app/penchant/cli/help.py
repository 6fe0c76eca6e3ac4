"""Lays out `--help` as plain text in two columns. Typer's own boxes leave a description 18 characters of 80."""

from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

if TYPE_CHECKING:
    from typer import _click as click


def lay_out(app: typer.Typer) -> None:
    """Gives this layout to every command and group under the app."""
    app.info.cls = _Group
    for command in app.registered_commands:
        command.cls = _Command
    for group in app.registered_groups:
        assert group.typer_instance
        lay_out(group.typer_instance)


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: "click.Context") -> list[str]:
        needed = [_spelled(p) for p in self.params if isinstance(p, TyperArgument | TyperOption) and _is_in_usage(p)]
        return [*needed, "[OPTIONS]"]

    def format_options(self, ctx: "click.Context", formatter: "click.HelpFormatter") -> None:
        shown = [p for p in self.params if isinstance(p, TyperArgument | TyperOption) and not p.hidden]
        shown.sort(key=lambda p: (isinstance(p, TyperOption), bool(p.rich_help_panel), not _is_in_usage(p)))
        _write(formatter, ((_heading(p), _spelled(p), _described(p)) for p in shown))


class _Group(TyperGroup):
    def collect_usage_pieces(self, ctx: "click.Context") -> list[str]:
        return ["COMMAND ..."]

    def format_options(self, ctx: "click.Context", formatter: "click.HelpFormatter") -> None:
        rows = [
            (getattr(command, "rich_help_panel", None) or "Commands", name, " ".join((command.help or "").split()))
            for name, command in self.commands.items()
        ]
        options = [("Options", _spelled(p), _described(p)) for p in self.params if isinstance(p, TyperOption)]
        _write(formatter, rows + options)

    def resolve_command(
        self, ctx: "click.Context", args: list[str]
    ) -> tuple[str | None, "click.Command | None", list[str]]:
        if args[0] not in self.commands and not get_close_matches(args[0], self.commands):
            ctx.fail(f"No such command {args[0]!r}. The commands are: {', '.join(self.commands)}.")
        return super().resolve_command(ctx, args)


def _write(formatter: "click.HelpFormatter", rows: Iterable[tuple[str, str, str]]) -> None:
    sections = defaultdict(list)
    for heading, term, meaning in rows:
        sections[heading].append((term, meaning))
    for heading, terms in sections.items():
        with formatter.section(heading):
            formatter.write_dl(terms, col_max=24)


def _is_in_usage(parameter: TyperArgument | TyperOption) -> bool:
    return parameter.required or isinstance(parameter, TyperArgument)


def _heading(parameter: TyperArgument | TyperOption) -> str:
    return parameter.rich_help_panel or ("Arguments" if isinstance(parameter, TyperArgument) else "Options")


def _spelled(parameter: TyperArgument | TyperOption) -> str:
    if isinstance(parameter, TyperArgument):
        return parameter.metavar or parameter.name.upper()
    switches = ", ".join([*parameter.opts, *parameter.secondary_opts])
    value = parameter.metavar or "|".join(parameter.type_descriptor.choices or [parameter.name.upper()])
    return switches if parameter.is_flag else f"{switches} {value}"


def _described(parameter: TyperArgument | TyperOption) -> str:
    default = parameter.show_default if isinstance(parameter.show_default, str) else parameter.default
    is_worth_showing = default and not isinstance(default, bool) and parameter.show_default
    return (parameter.help or "") + (f" Default: {default}." if is_worth_showing else "")
