"""From XGBoost's trees to the look-up tables that `tables` describes.

The values are those of path-dependent Tree SHAP (Lundberg et al. 2020, "From local explanations to global
understanding with explainable AI for trees"), which XGBoost and the shap package also compute.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xgboost as xgb
from numpy.typing import NDArray

from penchant_models.propensity.config import MAX_DEPTH
from penchant_models.propensity.features import Feature
from penchant_models.propensity.tables import SLOTS, UNIT, Tables
from penchant_models.propensity.trees import Ensemble, Split, Tree, split_at

# Gauss-Legendre quadrature on [0, 1], exact for the polynomials of degree below MAX_DEPTH that `_entries` integrates.
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(math.ceil(MAX_DEPTH / 2))
_POINTS, _WEIGHTS = (_POINTS + 1) / 2, _WEIGHTS / 2


class Step(NamedTuple):
    split: Split
    left: bool
    share: float
    """How much of the training data that reached the split went this way."""


class Leaf(NamedTuple):
    value: float
    path: tuple[Step, ...]


@dataclass(slots=True)
class Block:
    leaves: list[Leaf]
    splits: list[Split]
    """A split's place here is its bit in the pattern."""

    @property
    def features(self) -> list[int]:
        return sorted({split.feature for split in self.splits})


def compile_trees(booster: xgb.Booster, features: Sequence[Feature]) -> tuple[Tables, float]:
    """The tables of a binary logistic model, and its base in log-odds."""
    ensemble = Ensemble(booster)
    tables, mean_leaf = compile_leaves(ensemble.trees, features)
    return tables, ensemble.start + mean_leaf


def compile_leaves(trees: Sequence[Tree], features: Sequence[Feature]) -> tuple[Tables, float]:
    """The tables of a sum of trees, and that sum's mean over the training rows."""
    leaves = [leaf for tree in trees for leaf in _leaves(tree)]
    mean_leaf = sum(leaf.value * math.prod(step.share for step in leaf.path) for leaf in leaves)

    blocks = [Block([], []), *_pack([leaf for leaf in leaves if leaf.path])]
    thresholds = _thresholds(blocks, len(features))
    widths = [len(feature.levels) + len(cuts) + 2 for feature, cuts in zip(features, thresholds, strict=True)]
    first_bin = np.cumsum([0, *widths])
    cuts = np.full(first_bin[-1], np.inf)
    for first, own in zip(first_bin, thresholds, strict=False):
        cuts[first : first + len(own)] = _as_double(own)
    tables = Tables(
        cuts=cuts,
        first_bin=first_bin,
        bits=_bits(blocks, thresholds, first_bin),
        first_entry=np.cumsum([0, *(2 ** len(block.splits) for block in blocks[:-1])]),
        entries=np.concatenate([_entries(block) for block in blocks]),
        slot_feature=np.array([(block.features + [-1] * SLOTS)[:SLOTS] for block in blocks], np.int32),
    )
    return tables, mean_leaf


def _leaves(tree: Tree, node: int = 0, path: tuple[Step, ...] = ()) -> Iterator[Leaf]:
    """The leaves of a tree, from left to right."""
    if tree["left_children"][node] < 0:
        yield Leaf(tree["split_conditions"][node], path)
        return
    split, cover = split_at(tree, node), tree["sum_hessian"]
    for child, left in (tree["left_children"][node], True), (tree["right_children"][node], False):
        yield from _leaves(tree, child, (*path, Step(split, left, cover[child] / cover[node])))


def _pack(leaves: list[Leaf]) -> list[Block]:
    """Neighbouring leaves share most of their paths, so fill each block with as long a run of them as fits."""
    blocks: list[Block] = []
    for leaf in leaves:
        own = [step.split for step in leaf.path]
        if not blocks or len({*blocks[-1].splits, *own}) > SLOTS:
            blocks.append(Block([], []))
        blocks[-1].leaves.append(leaf)
        blocks[-1].splits = list(dict.fromkeys(blocks[-1].splits + own))
    return blocks


def _thresholds(blocks: list[Block], features: int) -> list[NDArray[np.float32]]:
    found: list[set[float]] = [set() for _ in range(features)]
    for block in blocks:
        for split in block.splits:
            if split.threshold is not None:
                found[split.feature].add(split.threshold)
    return [np.array(sorted(own), np.float32) for own in found]


def _as_double(thresholds: NDArray[np.float32]) -> NDArray[np.float64]:
    """XGBoost rounds values to single precision. These are the least doubles that round up to each threshold."""
    halfway = (thresholds.astype(np.float64) + np.nextafter(thresholds, np.float32(-np.inf))) / 2
    return np.where(halfway.astype(np.float32) == thresholds, halfway, np.nextafter(halfway, np.inf))


def _bits(
    blocks: list[Block], thresholds: list[NDArray[np.float32]], first_bin: NDArray[np.int64]
) -> NDArray[np.uint8]:
    bits = np.zeros((first_bin[-1], len(blocks)), np.uint8)
    for place, block in enumerate(blocks):
        for bit, split in enumerate(block.splits):
            own = bits[first_bin[split.feature] : first_bin[split.feature + 1], place]
            goes_left = np.ones(len(own), np.uint8)
            if split.threshold is None:
                goes_left[list(split.right_levels)] = 0
            else:
                goes_left[thresholds[split.feature].searchsorted(split.threshold, "right") :] = 0
            goes_left[-1] = split.missing_goes_left
            own |= goes_left << bit
    return bits


def _entries(block: Block) -> NDArray[np.int32]:
    """(patterns, SLOTS) What the block's leaves add to each feature's SHAP value.

    Let `agrees[j]` be 1 if the row follows a leaf's path at every split on feature j, and `share[j]` the part of the
    training data that does. The leaf is a game whose worth is its value times the product of `agrees` over the known
    features and `share` over the rest. By Owen's formula (1972), feature i's Shapley value in that game is

        value × (agrees[i] − share[i]) × ∫₀¹ ∏ (share[j] + t (agrees[j] − share[j])) dt,  the product over j ≠ i.

    A feature that is not on the path has agrees = share = 1, and drops out by itself.
    """
    features = block.features
    shape = (len(block.leaves), len(features), 1)
    tested, expected, share = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8), np.ones(shape)
    for place, leaf in enumerate(block.leaves):
        for step in leaf.path:
            slot, bit = (place, features.index(step.split.feature), 0), 1 << block.splits.index(step.split)
            tested[slot] |= bit
            expected[slot] |= bit * step.left
            share[slot] *= step.share

    patterns = np.arange(2 ** len(block.splits), dtype=np.uint8)
    gap = ((patterns & tested) == expected) - share
    factors = share + _POINTS.reshape(-1, 1, 1, 1) * gap
    integral = np.einsum("t,tlsp->lsp", _WEIGHTS, factors.prod(axis=2, keepdims=True) / factors)
    values = np.array([leaf.value for leaf in block.leaves])
    entries = np.zeros((len(patterns), SLOTS), np.int32)
    entries[:, : len(features)] = np.rint(np.einsum("l,lsp->ps", values, gap * integral) / UNIT)
    return entries
