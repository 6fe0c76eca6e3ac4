"""Two versions are compared by how often their offers find an item that was hidden from a later order."""

from penchant.training.offer_contest import contest

__all__ = ["contest"]
