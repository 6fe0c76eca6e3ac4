"""A propensity model whose trees are grown on a cluster, each worker learning from the rows that it holds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import xgboost as xgb
from distributed import MultiLock, get_worker, wait
from numpy.typing import NDArray
from xgboost.collective import CommunicatorContext

from penchant.tables.cluster import Cluster, by_key
from penchant.training.propensity.tracker import start_apart
from penchant_models.config import Progress
from penchant_models.parts import Parts
from penchant_models.propensity.boosting import Rows, feature_types
from penchant_models.propensity.columns import normalise
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.dataset import Dataset
from penchant_models.propensity.features import Schema
from penchant_models.propensity.fit import Propensity, fit
from penchant_models.propensity.learning import Learning
from penchant_models.propensity.sampling import Sampled
from penchant_models.propensity.scorer import Scorer
from penchant_models.propensity.split import PARTS

JOIN_SECONDS = 120
"""How long XGBoost's workers wait for all of them to begin. If one is lost just then, the rest are held that long."""


@dataclass(frozen=True)
class ClusterRows:
    """A `boosting.Learnable`."""

    cluster: Cluster
    parts: Parts[Rows]

    def __len__(self) -> int:
        return self.parts.total(len)

    def missing(self) -> NDArray[np.intp]:
        return self.parts.total(Rows.missing)

    def binned(self, schema: Schema, like: Any = None) -> Any:
        """XGBoost's matrices cannot leave a process, so each worker bins its own rows when the trees are grown."""
        mean_weight = self.parts.total(lambda rows: rows.weights.sum()) / len(self)
        return _Unbinned(self.parts.only(self.parts.map(len).fetch()).handles, schema, mean_weight)

    def boost(self, parameters: dict[str, Any], binned: Any, trees: int, **stopping: Any) -> xgb.Booster:
        client, watched = self.cluster.client, stopping.pop("evals", ())
        sets: list[_Unbinned] = [binned, *(rows for rows, _ in watched)]
        host = urlsplit(client.scheduler_info()["address"]).hostname

        def grow() -> xgb.Booster:
            wait([part for rows in sets for part in rows.parts])
            shares = _by_worker(client, sets)
            with MultiLock(list(shares), client):  # a worker takes part in one training at a time
                directions = client.run_on_scheduler(start_apart, len(shares), host, JOIN_SECONDS)
                bare = [rows._replace(parts=()) for rows in sets]
                work = partial(_grow_share, directions, bare, partial(xgb.train, num_boost_round=trees, **stopping))
                tasks = [
                    client.submit(work, parameters, at, share, workers=[at], allow_other_workers=True, pure=False)
                    for at, share in shares.items()
                ]
                booster: xgb.Booster = client.gather(tasks)[0]
                return booster

        return self.cluster.with_every_worker(grow)


class _Unbinned(NamedTuple):
    parts: Sequence[Any]
    schema: Schema
    mean_weight: float


def _by_worker(client: Any, sets: Sequence[_Unbinned]) -> dict[str, list[list[Any]]]:
    """For each worker that holds rows to learn from, its parts of each set. The first takes any other worker's."""
    holders = client.who_has([part for rows in sets for part in rows.parts])
    shares: dict[str, list[list[Any]]] = {min(holders[part.key]): [[] for _ in sets] for part in sets[0].parts}
    for place, rows in enumerate(sets):
        for part in rows.parts:
            shares.get(min(holders[part.key]), shares[min(shares)])[place].append(part)
    return shares


def _grow_share(
    directions: dict[str, Any],
    sets: Sequence[_Unbinned],
    train: Callable[..., xgb.Booster],
    parameters: dict[str, Any],
    address: str,
    share: list[list[Rows]],
) -> xgb.Booster:
    """One worker's part in growing the trees. All of them end with the same trees."""
    worker, matrices = get_worker(), list[xgb.DMatrix]()
    if worker.address != address:
        raise RuntimeError(f"the worker {address} was lost")
    threads = worker.state.nthreads
    with CommunicatorContext(**directions, dmlc_task_id=address, dmlc_retry=1), xgb.config_context(verbosity=0):
        for rows, parts in zip(sets, share, strict=True):
            parts = parts or [share[0][0].take(np.arange(0))]
            matrices.append(
                xgb.QuantileDMatrix(
                    np.concatenate([part.matrix for part in parts]),
                    np.concatenate([part.bought for part in parts]),
                    weight=np.concatenate([part.weights for part in parts]) / rows.mean_weight,
                    feature_types=feature_types(rows.schema),
                    enable_categorical=True,
                    ref=matrices[0] if matrices else None,
                    nthread=threads,
                )
            )
        watched = [(matrix, "choose") for matrix in matrices[1:]]
        return train(parameters | {"nthread": threads}, matrices[0], evals=watched, verbose_eval=False)


def fit_on(
    cluster: Cluster,
    frames: Parts[pl.DataFrame],
    config: PropensityConfig,
    progress: Progress,
    *,
    test: pl.DataFrame | None,
    previous: Scorer | None,
) -> Propensity:
    progress("Drawing a sample")
    if config.time and (unit := config.unit):
        frames = by_key(frames, lambda frame: normalise(frame[unit], "category"), cluster.parts_for(frames.total(len)))
    sampled = Sampled.of(frames, config)

    def learning(dataset: Dataset) -> Learning:
        rest, workers = sampled.learning(dataset, config), len(cluster.workers())
        held: list[Parts[Rows]] = []
        for part in range(len(PARTS)):
            shares = np.array_split(np.flatnonzero(dataset.split.parts == part), workers)
            sent = cluster.send([dataset.rows.take(share) for share in shares])
            held.append(Parts([*sent.handles, *rest.map(itemgetter(part)).handles], cluster))

        def rows_of(factors: Mapping[int, float]) -> ClusterRows:
            weighed = [
                held[part] if factor == 1 else held[part].map(methodcaller("weighed", factor))
                for part, factor in factors.items()
            ]
            return ClusterRows(cluster, Parts([handle for rows in weighed for handle in rows.handles], cluster))

        return rows_of

    model = fit(sampled.sample, config, progress, test=test, previous=previous, learning=learning, typed=True)
    if not len(sampled.rest):
        return model
    note = (
        f"The trees learned from {model.report.split.learned:,} of the {sampled.rows:,} rows. The choice of "
        f"features, the figures, the segments and their audiences come from a sample of {len(sampled.sample):,} rows."
    )
    return replace(model, report=model.report.model_copy(update={"notes": (note, *model.report.notes)}))
