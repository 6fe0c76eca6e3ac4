"""The tasks of the uplift benchmark, and its peers. It imports nothing of Penchant's, so the peers keep their own venv.

Run alone, it prints a line of JSON for each peer on each split.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

SPLITS, SIMULATIONS, SIMULATED_ROWS = 20, 4, 30_000


class Split(NamedTuple):
    """Frames with the columns `treated` and `outcome` beside the features."""

    task: str
    seed: int
    train: pd.DataFrame
    test: pd.DataFrame


def simulated(world: str, seed: int, rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 12))
    base = 1 / (1 + np.exp(2.2 - 0.7 * x[:, 0] - 0.5 * np.abs(x[:, 1]) + 0.4 * x[:, 2] * (x[:, 3] > 0)))
    effect = {
        "steps": 0.05 * ((x[:, 4] > 0.3) & (x[:, 5] > -0.5)) - 0.03 * (x[:, 0] > 1),
        "smooth": 0.01 + 0.025 * np.tanh(x[:, 4] + 0.5 * x[:, 6]) + 0.012 * x[:, 7],
        "proportional": 0.3 * base,
    }[world]
    treated = rng.random(rows) < 0.5
    outcome = rng.random(rows) < base + treated * effect
    return pd.DataFrame(x).add_prefix("x").assign(treated=treated.astype(int), outcome=outcome.astype(int))


def splits(data: Path) -> Iterator[Split]:
    coffee = pd.concat([pd.read_csv(data / f"starbucks_{part}.csv.gz") for part in ("train", "test")])
    coffee = coffee.filter(like="V").assign(treated=(coffee["Promotion"] == "Yes") * 1, outcome=coffee["purchase"])
    mail = pd.read_csv(data / "hillstrom.csv").query("segment != 'Mens E-Mail'")
    mail = mail.iloc[:, :8].assign(treated=(mail["segment"] != "No E-Mail") * 1, outcome=mail["visit"])
    for seed in range(SPLITS):
        for task, frame in ("Starbucks", coffee), ("Hillstrom", mail):
            is_test = np.random.default_rng(seed).random(len(frame)) < 1 / 3
            yield Split(task, seed, frame[~is_test], frame[is_test])
        for world in ("steps", "smooth", "proportional") if seed < SIMULATIONS else ():
            yield Split(world, seed, simulated(world, seed, SIMULATED_ROWS), simulated(world, 1000 + seed, 200_000))


def qini(scores: np.ndarray, test: pd.DataFrame) -> float:
    """1,000 times the mean height of the gain curve above its diagonal. Tied rows count in proportion."""
    treated, outcome = test["treated"].to_numpy(), test["outcome"].to_numpy()
    effects = (outcome - outcome.mean()) * np.where(treated, 1 / treated.mean(), -1 / (1 - treated.mean()))
    standing = pd.Series(scores).rank(pct=True).to_numpy()
    return float(1000 * np.mean((effects - effects.mean()) * standing))


def causal_forest(x: np.ndarray, treated: np.ndarray, outcome: np.ndarray) -> Callable[[np.ndarray], Any]:
    from econml.grf import CausalForest

    forest = CausalForest(n_estimators=200, min_samples_leaf=200, inference=False, n_jobs=1, random_state=0)
    return forest.fit(x, treated, outcome).predict


def x_learner(x: np.ndarray, treated: np.ndarray, outcome: np.ndarray) -> Callable[[np.ndarray], Any]:
    from causalml.inference.meta import BaseXRegressor
    from xgboost import XGBRegressor

    trees = XGBRegressor(n_estimators=100, max_depth=3, learning_rate=0.05, min_child_weight=100, n_jobs=1)
    learner = BaseXRegressor(learner=trees, control_name=0)
    learner.fit(x, treated, outcome, p=np.full(len(x), treated.mean()))
    return lambda rows: learner.predict(rows, p=np.full(len(rows), treated.mean()))


def forest_per_arm(x: np.ndarray, treated: np.ndarray, outcome: np.ndarray) -> Callable[[np.ndarray], Any]:
    from sklearn.ensemble import RandomForestClassifier

    off, on = (
        RandomForestClassifier(100, min_samples_leaf=100, random_state=0).fit(
            x[treated == arm], outcome[treated == arm]
        )
        for arm in (0, 1)
    )
    return lambda rows: on.predict_proba(rows)[:, 1] - off.predict_proba(rows)[:, 1]


def propensity(x: np.ndarray, treated: np.ndarray, outcome: np.ndarray) -> Callable[[np.ndarray], Any]:
    from xgboost import XGBClassifier

    trees = XGBClassifier(n_estimators=100, max_depth=3, learning_rate=0.1, min_child_weight=5, n_jobs=1)
    trees.fit(x[treated == 0], outcome[treated == 0])
    return lambda rows: trees.predict_proba(rows)[:, 1]


PEERS = {
    "econml's causal forest": causal_forest,
    "causalml's X-learner": x_learner,
    "A random forest per arm": forest_per_arm,
    "Propensity of the untreated": propensity,
}


def main(data: Path) -> None:
    for task, seed, train, test in splits(data):
        both = pd.get_dummies(pd.concat([train, test]).drop(columns=["treated", "outcome"])).to_numpy(float)
        for name, peer in PEERS.items():
            started = time.process_time()
            predict = peer(both[: len(train)], train["treated"].to_numpy(), train["outcome"].to_numpy())
            fitted = time.process_time()
            for row in range(10):
                predict(both[row : row + 1])
            times = {"fit": fitted - started, "row": (time.process_time() - fitted) / 10}
            score = qini(np.ravel(predict(both[len(train) :])), test)
            print(json.dumps({"task": task, "seed": seed, "method": name, "qini": score, **times}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
