"""The science of Penchant: pandas or Polars frames in, immutable fitted objects out.

Each of `propensity`, `baskets`, `lifetime`, `recommend` and `similar` has a module `config` with its settings, and a
module `fit` whose `fit(data, config)` returns the fitted model. Nothing is imported here, so that a server stays light:

    from penchant_models.recommend.config import RecommenderConfig
    from penchant_models.recommend.fit import fit
"""
