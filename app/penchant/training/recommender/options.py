"""The options of `penchant train recommender`."""

from penchant_models.recommend.config import RecommenderConfig

Options = RecommenderConfig
