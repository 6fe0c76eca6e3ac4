"""Uplift beside econml, causalml and a forest per arm, and how often it is wrong in simulated tests.

The peers take about 25 minutes. To reuse their results, give a file of what `uplift_peers.py` printed.
"""

import io
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from timeit import timeit

import numpy as np
import pandas as pd
import polars as pl
from harness import DATA, against_peer, row
from uplift_peers import qini, splits

from penchant_models import uplift
from penchant_models.audiences.selection import select

CONFIG = uplift.UpliftConfig(arm="treated", control="0", metric="outcome")
FOREST = "econml's causal forest"
RUNS, ROWS = 200, 4000


def peers() -> pd.DataFrame:
    if sys.argv[1:]:
        return pd.read_json(sys.argv[1], lines=True)
    script = Path(__file__).with_name("uplift_peers.py")
    printed = subprocess.check_output([script.parents[2] / ".venv-uplift/bin/python", script, DATA], text=True)
    return pd.read_json(io.StringIO(printed), lines=True)


def ours(wanted: set[tuple[str, int]]) -> Iterator[dict[str, object]]:
    for task, seed, train, test in splits(DATA):
        if (task, seed) in wanted:
            started = time.process_time()
            model = uplift.fit(train, CONFIG)
            times = {"fit": time.process_time() - started, "row": _one_visitor(model, test.iloc[0].to_dict())}
            score = qini(model.score(test).effects[:, 0], test)
            yield {"task": task, "seed": seed, "method": "Penchant", "qini": score, **times}


def _one_visitor(model: uplift.Uplift, visitor: dict[str, float]) -> float:
    return timeit(lambda: model.scorer.explain(visitor), timer=time.process_time, number=1000) / 1000


def beside_peers() -> None:
    theirs = peers()
    both = pd.concat([pd.DataFrame(ours(set(zip(theirs["task"], theirs["seed"], strict=True)))), theirs])
    for task, runs in both.groupby("task", sort=False):
        means = runs.groupby("method", sort=False)["qini"].mean()
        own, best = means["Penchant"], means.drop("Penchant").max()
        forests = means[[FOREST, "A random forest per arm"]].max()
        others = "; ".join(f"{name} {mean:.2f}" for name, mean in means.drop("Penchant").items())
        job, met = f"Qini, {task}, {runs['seed'].nunique()} splits", own >= max(best, 1.15 * forests)
        row(job, f"{own:.2f}", others, f"{own / forests:.2f}× the forests", "the best, and 1.15×", met)
    times = both.query("task == 'Starbucks'").groupby("method")[["fit", "row"]].median()
    against_peer("Fit, CPU", times["fit"]["Penchant"], FOREST, times["fit"][FOREST], 10)
    against_peer("One visitor, with reasons", times["row"]["Penchant"], FOREST, times["row"][FOREST], 50)


def starbucks() -> None:
    train, test = (pl.read_csv(DATA / f"starbucks_{part}.csv.gz") for part in ("train", "test"))
    config = uplift.UpliftConfig(arm="Promotion", control="No", metric="purchase", value=10, cost={"Yes": 0.15})
    model = uplift.fit(train, config)
    sent = (test["Promotion"] == "Yes").to_numpy()
    earned = np.where(sent, 10, -10) * test["purchase"].to_numpy() - 0.15 * sent
    assert model.report.rule
    by_model, by_rule = model.score(test).gains[:, 0] > 0, select(model.report.rule.rule, test)
    for name, chosen in ("model", by_model), ("rule", by_rule):
        amount = earned[chosen].sum()
        row(f"Starbucks' measure, by the {name}", f"${amount:.0f}", "Its own model: $189", "", "more", amount > 189)


def simulated(world: str, seed: int, rows: int) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows, and each one's true effect."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 6))
    base, treated = 0.05 + 0.3 / (1 + np.exp(-x[:, 0] - x[:, 1] * x[:, 2])), rng.random(rows) < 0.5
    effect = np.full(rows, 0.05) if world == "constant" else 0.14 * (x[:, 3] > 0.2) - 0.04
    outcome = rng.random(rows) < base + treated * effect
    treated = rng.permutation(treated) if world == "shuffled" else treated
    return pl.DataFrame(x).with_columns(treated=treated.astype(int), outcome=outcome), effect


def errors() -> None:
    for world in "shuffled", "constant":
        passed = [uplift.fit(simulated(world, seed, ROWS)[0], CONFIG).report.effects_differ for seed in range(RUNS)]
        job = f"{world.capitalize()}: effects are said to differ"
        row(job, f"{sum(passed)} of {RUNS} runs", "", "", "5% or less", np.mean(passed) <= 0.05)
    visitors, effects = simulated("planted", RUNS, 100_000)
    covered = []
    for model in (uplift.fit(simulated("planted", seed, ROWS)[0], CONFIG) for seed in range(RUNS // 2)):
        truth = 1000 * np.mean(effects * (model.score(visitors).gains[:, 0] > 0))
        covered += [each.gain.low < truth < each.gain.high for each in model.report.policies if each.name == "model"]
    job = "The promised gain's interval covers the truth"
    row(job, f"{sum(covered)} of {len(covered)} runs", "", "", "90% or more", bool(np.mean(covered) >= 0.9))


if __name__ == "__main__":
    starbucks()
    beside_peers()
    errors()
