"""Penchant, the service: it trains, stores and serves the models of `penchant_models`."""
