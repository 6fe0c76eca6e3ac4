"""Runs a page of the manual as a reader would, in a shell.

A block marked `sh` or `python` is run, and one with `title="FILE"` is saved under that name. Others are not.
A page starts a server with `penchant serve &` and finds it at 127.0.0.1:8000. Here it gets a free port, and a
deadline that a busy machine can meet, and is stopped at the end.
"""

import io
import os
import re
import runpy
import socket
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from unittest.mock import patch

from typer.testing import CliRunner

from penchant.cli.main import build_app
from tests.services import free_port

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)

# In the simulated files, a family books a hotel 6 times in 10, a first bag leads to a second, and 3,000 people order.
_FAMILY_DECISION = r'"hotel":\{"version":1,"score":0\.[56].*"offers":\[\{"item":"second-bag"'
_FAMILY_RULE = r"party_size is at least 3 and trip_length is at least 7"
PRINTS = {
    "README.md": [_FAMILY_DECISION],
    "tutorial.md": [
        *(_FAMILY_RULE, r"Targeting pays", r'"item":"hotel","score":0\.[56]', r"pitch +\d+% .*party_size is"),
        *(r"Earned over the control +\+", r"shipped the personal policy .* 5% held back"),
    ],
    "allocation.md": [r"extras has learned from 0 visitors", r"Not enough data"],
    "audiences.md": [_FAMILY_RULE, r'SELECT \* FROM "bookings"', r"\[[34]\d\d\d rows x"],
    "cross-sell.md": [r"Offer\(item='kids-meal', .*?because=\('seats-together',\)"],
    "data.md": [r"Skipped 1 total row \(sales\.csv, line 5", r"Read 1 order of 1 customer .* 1,037\.50 EUR"],
    "orders.md": [r"These are Shopify's orders", r"worth 38\.50 USD", r"Left out 1 of 4 rows: 1 refunded"],
    "jobs.md": [r"State +succeeded", r"weekly-baskets +baskets +orders +0 3 \* \* MON"],
    "lifetime-value.md": [r"Wrote 3,000 rows to values\.parquet"],
    "models.md": [r"(?s)version 2 passed its gate, but is not live.*version 2 is live.*version 1 is live"],
    "propensity.md": [_FAMILY_RULE, r"Wrote 20,000 rows to scored\.csv", r"No single feature stands in for channel"],
    "recommenders.md": [r"Wrote 15,000 rows to offers\.csv", r"similar version 2 is live"],
    "retraining.md": [r"clv version 2 is live", r"cab-top-10 by channel", r"promote +cab version 1"],
    "backup.md": [r"(?s)Wrote ([\d,]+) rows to penchant\.backup.*Restored .*? \1 rows.*Restored .*? \1 rows"],
    "privacy.md": [r"(?s)customer_values +1\b.*Erased\..*Nothing was held under that id"],
    "adobe-target.md": [r'"status":200.*Room for everyone', r"Wrote 24 rows to criteria\.csv"],
    "browser.md": [r"penchant_browser_\w+"],
    "clients.md": [r"\[\['second-bag'\], \['[\w-]+', '[\w-]+'\]\]\n\{'accepted': 1,"],
    "console.md": [r"baskets version 1 is live"],
    "experiments.md": [r"3 weeks \(21 days\)", r"Not enough data", r"shipped treatment", r"(?m)^8556\nship$"],
    "placements.md": [r"Stored 24 items", r"(?m)^postage .* hidden", r'"second-bag",.*"ski-bag",.*"hotel"'],
    "serving.md": [r'"offers":\[\{"item":"hotel"', r'"accepted":1,"duplicates":0'],
    "webhooks.md": [r"whsec_", r"audience\.entered model\.gate_failed"],
}
"""What a page's text, or the truth planted in its files, says that its examples will print."""

# Stands for `penchant` and `python` on the PATH. It leaves the call in files, and waits to be told the exit status.
_RELAY = """#!/usr/bin/env bash
if [[ $1 == serve || $1 == worker ]]; then exec "{python}" -m penchant "$@"; fi
printf '%s\\0' "${{0##*/}}" "$@" > "{folder}/words"
env -0 > "{folder}/environment"
echo >&{channel}
read -r -u {channel} status
cat "{folder}/stdout"
cat "{folder}/stderr" >&2
exit "$status"
"""


def script_of(page):
    """One shell script for a page. Its Python blocks build on each other, and so run together, last."""
    shell, python = [], []
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            shell.append(_saving(title, text))
        elif language in ("sh", "python"):
            (shell if language == "sh" else python).append(text)
    return "".join(shell) + (_saving("example.py", "".join(python)) + "python example.py\n" if python else "")


def _saving(name, text):
    return f"cat > {name} <<'END_OF_FILE'\n{text}END_OF_FILE\n"


def check_output(page, printed):
    assert not (sign := re.search(r'.*(Traceback|Warning:|"level":"(error|warning)"|\bnan\b).*', printed)), sign[0]
    for pattern in PRINTS.get(page.name, []):
        assert re.search(pattern, printed), f"{pattern} is not in:\n{printed[-6000:]}"


def run(script, meanwhile=lambda: None, **options):
    """All that the script prints. It must end well. The options are those of `Popen`."""
    port = free_port()
    serve = f'PENCHANT_DECISION_DEADLINE_MS=30000 penchant serve --port {port} &\ntrap "kill $!; wait $!" EXIT'
    script = script.replace("penchant serve &", serve).replace("127.0.0.1:8000", f"127.0.0.1:{port}")
    command = ["bash", "-euo", "pipefail", "-c", f"trap 'echo \"Failed: $BASH_COMMAND\"' ERR\n{script}"]
    with TemporaryFile("w+") as output:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options) as shell:
            meanwhile()
            shell.wait(600)
        output.seek(0)
        printed = output.read()
    assert shell.returncode == 0, printed[-3000:]
    return printed


def run_warm(script, cwd):
    """The same, but this process does the work of each command but a server's, and so loads the libraries only once."""
    ours, theirs = socket.socketpair()
    with TemporaryDirectory() as folder, ours, theirs:
        for name in "penchant", "python":
            Path(folder, name).write_text(_RELAY.format(python=sys.executable, folder=folder, channel=theirs.fileno()))
            Path(folder, name).chmod(0o700)

        def answer_each_call():
            theirs.close()
            with ours:
                while ours.recv(1):
                    ours.sendall(b"%d\n" % _answer(Path(folder)))

        environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "MPLBACKEND": "agg"}
        return run(script, answer_each_call, cwd=cwd, env=environment, pass_fds=[theirs.fileno()])


def _answer(folder):
    (program, *words), variables = ((folder / name).read_text().split("\0")[:-1] for name in ("words", "environment"))
    with patch.dict(os.environ, [pair.split("=", 1) for pair in variables], clear=True), chdir(os.environ["PWD"]):
        if program == "python":
            with redirect_stdout(io.StringIO()) as printed, patch.object(sys, "argv", words):
                runpy.run_path(words[0], run_name="__main__")
            status, stdout, stderr = 0, printed.getvalue(), ""
        else:
            result = CliRunner().invoke(build_app(words), words, prog_name=program, catch_exceptions=False)
            status, stdout, stderr = result.exit_code, result.stdout, result.stderr
    (folder / "stdout").write_text(stdout)
    (folder / "stderr").write_text(stderr)
    return status
