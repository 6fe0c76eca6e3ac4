"""What a newcomer reads: the help, printed tables, and the answers to first mistakes."""

import subprocess
import sys

import pytest
import typer

from penchant.cli.main import SECTIONS, build_app
from penchant.cli.output import Answer, show
from penchant_models.summary import Facts, Grid

NAMES = [name for entries in SECTIONS.values() for name in entries]


def commands_under(command, path):
    if not hasattr(command, "commands"):
        yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands_under(inner, [*path, name])


@pytest.mark.parametrize("name", NAMES)
def test_every_command_and_option_is_explained(name):
    found = list(commands_under(typer.main.get_command(build_app([name])).commands[name], [name]))
    assert found
    unexplained = [
        (*path, part.name) for path, command in found for part in [command, *command.params] if not part.help
    ]
    assert not unexplained


def test_the_first_help_lists_every_command_and_imports_none():
    script = (
        "import sys; from penchant.cli.main import main\ntry: main()\nfinally: print(*sys.modules, file=sys.stderr)"
    )
    run = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True)
    assert set(NAMES) <= {line.split()[0] for line in run.stdout.splitlines() if line}
    assert not {"numpy", "pydantic", "sqlalchemy"} & set(run.stderr.split())


def test_usage_shows_what_must_be_given(cli):
    assert "train propensity --target COL [OPTIONS] " in cli("train", "propensity", "--help").stdout
    assert "propensity, recommender" in cli("train", "bookings.csv", status=2).stderr


def test_a_piped_table_keeps_names_whole_and_pads_no_line(capsys):
    name = "high-monthly-charges-and-not-month-to-month"
    grid = Grid("", ["Segment", "Rule", "Also", "Again"], [[name, *["tenure is under 6 " * 9] * 3], ["a", "b", "", ""]])
    show(Answer(None, [grid, Facts("", {"Rows": "7,043", "Split": "at random"})]), as_json=False)
    lines = capsys.readouterr().out.splitlines()
    assert any(line.startswith(name) for line in lines)
    assert " ".join(lines).split().count("tenure") == 27
    assert all(line == line.rstrip() and len(line) <= 140 for line in lines)


def test_a_misspelt_setting_is_refused(cli, monkeypatch):
    monkeypatch.setenv("PENCHANT_REDIS_PORT", "tcp://10.0.0.1:6379")  # as Kubernetes sets it for a service
    cli("keys", "list")
    monkeypatch.setenv("PENCHANT_DATABSE_URL", "postgresql://127.0.0.1/shop")
    assert "Did you mean PENCHANT_DATABASE_URL?" in cli("keys", "list", status=2).stderr


def test_a_command_in_another_folder_says_that_it_starts_afresh(cli, monkeypatch, tmp_path):
    monkeypatch.delenv("PENCHANT_HOME")
    monkeypatch.chdir(tmp_path)
    assert str(tmp_path / ".penchant") in cli("models", "list").stderr
    assert not cli("models", "list").stderr
