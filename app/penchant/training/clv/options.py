"""The options of `penchant train clv` are the library's settings."""

from penchant_models.lifetime.config import LifetimeConfig

Options = LifetimeConfig
