"""Penchant, the service: it trains, stores and serves the models of `penchant_models`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from penchant_models.fitted import Fitted

__all__ = ["load"]


def load(name: str, version: int | None = None) -> "Fitted":
    """The live version of a stored model, or the one numbered, as the kind of object that its `fit` returns.

    It is read from the installation that the `PENCHANT_` settings name, as a command would.
    """
    from contextlib import closing

    from penchant.domain.settings import Settings
    from penchant.operations import models
    from penchant.operations.installation import Installation

    installation = Installation.open(Settings(), "library")
    with closing(installation.database):
        return models.load(installation, name, version)
