"""A propensity model whose trees are grown on a cluster, by XGBoost's own Dask interface."""

from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any
from urllib.parse import urlsplit

import dask.array as da
import numpy as np
import polars as pl
import xgboost as xgb
from numpy.typing import NDArray
from xgboost import dask as xgb_dask
from xgboost.collective import Config

from penchant.tables.cluster import Cluster, by_key
from penchant.training.propensity.tracker import start_apart
from penchant_models.config import Progress
from penchant_models.parts import Parts
from penchant_models.propensity.boosting import Rows, feature_types
from penchant_models.propensity.columns import normalise
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.dataset import Dataset
from penchant_models.propensity.features import Schema
from penchant_models.propensity.fit import Learning, Propensity, fit
from penchant_models.propensity.sampling import Sampled
from penchant_models.propensity.scorer import Scorer
from penchant_models.propensity.split import CHOOSE, FIT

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
        heights = self.parts.map(len).fetch()
        parts, heights = self.parts.only(heights), list(filter(None, heights))
        mean_weight = parts.total(lambda rows: rows.weights.sum()) / sum(heights)

        def array(column: Any, *width: int) -> Any:
            pieces = zip(parts.map(lambda rows: np.asarray(column(rows), np.float32)).handles, heights, strict=True)
            return da.concatenate([da.from_delayed(piece, (height, *width), np.float32) for piece, height in pieces])

        make = partial(
            xgb_dask.DaskQuantileDMatrix,
            self.cluster.client,
            array(attrgetter("matrix"), len(schema.features)),
            array(attrgetter("bought")),
            weight=array(lambda rows: rows.weights / mean_weight),
            feature_types=feature_types(schema),
            enable_categorical=True,
            ref=like,
        )
        return self.cluster.with_every_worker(make)

    def boost(self, parameters: dict[str, Any], binned: Any, trees: int, **stopping: Any) -> xgb.Booster:
        client = self.cluster.client
        host = urlsplit(client.scheduler_info()["address"]).hostname
        # XGBoost calls this only to start its tracker.
        client.run_on_scheduler = lambda _, workers, *__: type(client).run_on_scheduler(
            client, start_apart, workers, host, JOIN_SECONDS
        )
        train = partial(xgb_dask.train, client, parameters, binned, trees, coll_cfg=Config(retry=1), verbose_eval=False)
        with xgb.config_context(verbosity=0):
            booster: xgb.Booster = self.cluster.with_every_worker(partial(train, **stopping))["booster"]
        return booster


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
    sampled, learned = Sampled.of(frames, config), list[int]()

    def learning(dataset: Dataset) -> Learning:
        rest, workers = sampled.learning(dataset, config, hold_out=test is None), len(cluster.workers())
        sides = []
        for side, part in enumerate((FIT, CHOOSE)):
            shares = np.array_split(np.flatnonzero(dataset.split.parts == part), workers)
            sent = cluster.send([dataset.rows.take(share) for share in shares])
            sides.append([*sent.handles, *rest.map(itemgetter(side)).handles])
        fitting, choosing, both = (
            ClusterRows(cluster, Parts(handles, cluster)) for handles in (*sides, sides[0] + sides[1])
        )
        learned.append(len(both))
        return Learning(fitting, choosing, both)

    model = fit(sampled.sample, config, progress, test=test, previous=previous, learning=learning)
    if not len(sampled.rest):
        return model
    note = (
        f"The trees learned from {learned[0]:,} of the {sampled.rows:,} rows. The choice of features, the figures, "
        f"the segments and their audiences come from a sample of {len(sampled.sample):,} rows."
    )
    return replace(model, report=model.report.model_copy(update={"notes": (note, *model.report.notes)}))
