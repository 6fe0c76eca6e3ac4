"""Which way a missing value goes at each split, where training saw too few to learn that.

Pages often know only some features. An unknown one should count as the average over what it might be, but a tree can
send it only one way. Always the same way would make every unknown visitor the most extreme one, or the commonest. So
the ways are chosen split by split, on rows with values blanked out, each to cancel the error of the choices before it:
the error diffusion of Floyd and Steinberg (1976). Rows with nothing missing score as they did.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant_models.arrays import Flags, Floats
from penchant_models.propensity.screening import MAX_LEVELS
from penchant_models.propensity.trees import Tree, split_at

FEW_MISSING = 10
_PROBES = 1500


class _Fork(NamedTuple):
    """What each probe does at one split."""

    left: Flags
    unknown: Flags


def route_missing(trees: list[Tree], matrix: NDArray[np.float32], missing: NDArray[np.intp]) -> None:
    """`matrix` has encoded training rows, and `missing` counts the training rows that lack each feature."""
    rng, unlearned = np.random.default_rng(0), missing < FEW_MISSING
    probes = matrix[rng.integers(len(matrix), size=_PROBES)].T.copy()
    # Probes run from nearly whole to wholly blank, as on a first page view.
    probes[rng.random(probes.shape) < np.linspace(0, 1.1, _PROBES)] = np.nan
    errors = np.zeros(_PROBES)
    for tree in trees:
        _route(tree, probes, unlearned, errors)


def _route(tree: Tree, probes: NDArray[np.float32], unlearned: Flags, errors: Floats) -> None:
    """`errors` is how far each probe's log-odds are from the average so far, and is kept up to date."""
    forks = {node: _fork(tree, node, probes, unlearned) for node, left in enumerate(tree["left_children"]) if left >= 0}
    averages, cover = _averages(tree, forks), tree["sum_hessian"]
    reached = {0: np.ones(_PROBES, bool)}
    for node, fork in forks.items():
        left, right = tree["left_children"][node], tree["right_children"][node]
        if unlearned[tree["split_indices"][node]]:
            (rows,) = (reached[node] & fork.unknown).nonzero()
            if_left, if_right = (errors[rows] + averages[side, rows] - averages[node, rows] for side in (left, right))
            goes_left = (if_left @ if_left, cover[right]) <= (if_right @ if_right, cover[left])
            tree["default_left"][node] = int(goes_left)
            errors[rows], fork.left[rows] = if_left if goes_left else if_right, goes_left
        reached[left], reached[right] = reached[node] & fork.left, reached[node] & ~fork.left


def _fork(tree: Tree, node: int, probes: NDArray[np.float32], unlearned: Flags) -> _Fork:
    split = split_at(tree, node)
    values = probes[split.feature]
    left, blank = np.zeros(_PROBES, bool), np.isnan(values)
    if split.threshold is None:
        goes_left = np.ones(MAX_LEVELS + 1, bool)
        goes_left[list(split.right_levels)] = False
        left[~blank] = goes_left[values[~blank].astype(np.intp)]
    else:
        left = values < split.threshold
    return _Fork(left | (blank & split.missing_goes_left), blank & unlearned[split.feature])


def _averages(tree: Tree, forks: dict[int, _Fork]) -> Floats:
    """(nodes, probes) The mean leaf below each node, if unknown values divide as the training rows did."""
    averages, cover = np.repeat(np.array(tree["split_conditions"])[:, None], _PROBES, axis=1), tree["sum_hessian"]
    for node, fork in reversed(forks.items()):
        left, right = tree["left_children"][node], tree["right_children"][node]
        share = np.where(fork.unknown, cover[left] / cover[node], fork.left)
        averages[node] = averages[right] + share * (averages[left] - averages[right])
    return averages
