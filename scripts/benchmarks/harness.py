"""What every benchmark shares: where the data is, how a job is timed, and how a result is printed."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

DATA = Path(os.environ.get("PENCHANT_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))


def best_seconds(job: Callable[[], object], runs: int = 3) -> float:
    """The shortest wall time of several runs, so that the first warms the caches."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


# A process's peak memory starts from that of its parent, so the job is started and measured by a small one.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def python_cost(*arguments: object, **environment: str) -> Cost:
    """The wall time and peak memory of a fresh Python process, with an installation of its own unless one is given."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PENCHANT_")}
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, arguments)]
        environment = {**inherited, "PENCHANT_HOME": home, **environment}
        run = subprocess.run(command, env=environment, capture_output=True, text=True)
    if run.returncode:
        raise SystemExit(run.stderr)
    seconds, peak = map(float, run.stdout.split())
    return Cost(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3))


def command_cost(*arguments: object, **environment: str) -> Cost:
    return python_cost("-m", "penchant", *arguments, **environment)


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def against_peer(job: str, ours: float, peer: str, theirs: float, target: float) -> None:
    """Prints a Markdown row. Times are in seconds; `target` is how many times faster Penchant should be."""
    row(
        job,
        duration(ours),
        f"{peer}: {duration(theirs)}",
        f"{theirs / ours:.1f}×",
        f"{target:g}×",
        theirs / ours >= target,
    )


def against_limit(job: str, figure: float, limit: float, unit: str) -> None:
    row(
        job,
        f"{figure:,.3g} {unit}" if figure < 100 else f"{figure:,.0f} {unit}",
        "",
        "",
        f"under {limit:,g} {unit}",
        figure < limit,
    )


@cache
def _print_header() -> None:
    print("| Job | Penchant | Peer | Ratio | Target |\n|---|---|---|---|---|")


def row(job: str, ours: str, peer: str, ratio: str, target: str, met: bool) -> None:
    _print_header()
    print(f"| {job} | {ours} | {peer} | {ratio} | {target}{'' if met else ' **missed**'} |", flush=True)
