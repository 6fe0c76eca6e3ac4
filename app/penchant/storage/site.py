"""Audiences, placements and keys."""

from penchant.domain.keys import StoredKey
from penchant.domain.placements import Audience, Placement
from penchant.storage.documents import Documents

audiences = Documents("audiences", "audience", Audience)
placements = Documents("placements", "placement", Placement)
keys = Documents("keys", "key", StoredKey)
