"""How many communities the interactions form, for defaults that depend on more than their size."""

import numpy as np
from scipy.sparse import csr_array

from benchbed.data.trainset import TrainSet


def communities(data: TrainSet) -> float:
    """1 where users' tastes differ only by chance. For k separate crowds it is about k, or
    somewhat less where users and items have few pairs."""
    return data.shared("communities", lambda: _count(data.matrix, data.catalogue.item_hashes))


def signal(data: TrainSet) -> float:
    """How well the data tells tastes apart: the mean items of a user, times the communities."""
    return data.n_pairs / data.n_users * communities(data)


def _count(matrix: csr_array, item_hashes: np.ndarray) -> float:
    """Σσ⁴ of D_U^-½ R D_I^-½, less its walks that go back along a pair, which are noise.

    The bits of the items' hashes serve as the random probes that estimate the sum.
    """
    if not matrix.nnz:
        return 1.0
    by_user, by_item = (np.sqrt(matrix.sum(axis, dtype=np.float64)) for axis in (1, 0))
    scaled = csr_array(matrix / by_user.clip(1)[:, None] / by_item.clip(1))
    bits = np.unpackbits(item_hashes.astype("<i8").view(np.uint8).reshape(-1, 8), axis=1)
    probes, top = 2.0 * bits - 1, by_item[:, None] / np.sqrt(matrix.nnz)
    # The top singular value is 1, and would make most of the estimate's error.
    walked = scaled.T @ (scaled @ (probes - top * (top * probes).sum(0)))
    squares = scaled.power(2)
    retraced = sum(np.square(squares.sum(axis)).sum() for axis in (0, 1)) - squares.power(2).sum()
    return max(1.0, float(1 + np.square(walked).sum(0).mean() - retraced))
