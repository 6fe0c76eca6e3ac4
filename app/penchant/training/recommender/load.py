"""A stored recommender, as the library's object."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from penchant.domain.kinds import RECOMMENDER
from penchant.storage.recommend import histories_of
from penchant.training.stored import Stored
from penchant_models.arrays import Flags
from penchant_models.recommend.fit import Recommender
from penchant_models.recommend.profile import Profile


def load(model: Stored) -> Recommender:
    own, histories = model.of(RECOMMENDER), pl.concat(model.select(histories_of(model.version.id)))
    scorer = own.scorer

    def profiles(ignored: Flags) -> Iterator[tuple[str, Profile]]:
        for customer, history in histories.iter_rows():
            profile = Profile.from_text(history)
            yield customer, scorer.tables.without(profile, ignored) if np.any(ignored) else profile

    return Recommender(scorer, own.report, profiles)
