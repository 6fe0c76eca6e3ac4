"""The science of Penchant: pandas or Polars frames in, immutable fitted objects out.

Each kind of model is a package whose `fit(data, config)` returns the fitted model. A package imports what it exports
only when that is used, so that a server stays light:

    from penchant_models import propensity

    model = propensity.fit(bookings, propensity.PropensityConfig(target="hotel"))
"""
