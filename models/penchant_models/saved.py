"""The stored form of a scorer: a JSON manifest and plain arrays. Nothing is pickled."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Saved:
    manifest: str
    arrays: Mapping[str, NDArray[Any]]

    def to_bytes(self) -> bytes:
        """An `.npz` archive. Equal contents give equal bytes."""
        archive = io.BytesIO()
        manifest = np.frombuffer(self.manifest.encode(), np.uint8)
        np.savez(archive, allow_pickle=False, manifest=manifest, **self.arrays)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            arrays = dict(archive)
        return cls(arrays.pop("manifest").tobytes().decode(), arrays)
