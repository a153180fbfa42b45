"""The inverse of a positive definite matrix."""

import numpy as np
import torch
from torch import Tensor

from benchbed.errors import Diverged
from benchbed.ops import device as devices
from benchbed.ops.linalg import mirror_upper

# On several threads, OpenBLAS's Cholesky overruns a buffer at about 26,000 rows, or half that in
# float64.
_LARGEST_WHOLE = 8192
_PIVOT_ROWS = 1024
_SINGULAR = "the matrix is too close to singular to invert; raise l2"


def invert_positive_definite(matrix: Tensor) -> Tensor:
    """The inverse, by Cholesky. It may overwrite `matrix`."""
    if not devices.has_kernels(matrix) and matrix.device.type != "mps":
        triangle, failed = torch.linalg.cholesky_ex(matrix)
        if failed:
            raise Diverged(_SINGULAR)
        return torch.cholesky_inverse(triangle).mT.contiguous()
    # LAPACK works in place, which saves two copies. Apple GPUs have no such inverse.
    from scipy.linalg import get_lapack_funcs

    host = matrix.cpu().numpy()
    if len(host) > _LARGEST_WHOLE:
        _sweep(host)
    else:
        invert = get_lapack_funcs("potri", (host,))
        host = invert(_cholesky(host), lower=True, overwrite_c=True)[0].T
    return mirror_upper(torch.from_numpy(host)).to(matrix.device)


def _cholesky(upper: np.ndarray) -> np.ndarray:
    """The lower factor, from an upper triangle that it may overwrite. The rest is not cleared."""
    from scipy.linalg import get_lapack_funcs

    factor = get_lapack_funcs("potrf", (upper,))
    triangle, failed = factor(upper.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise Diverged(_SINGULAR)
    return np.asarray(triangle)


def _sweep(upper: np.ndarray) -> None:
    """Invert an upper triangle in place, by symmetric Gauss-Jordan steps on blocks of rows."""
    from scipy.linalg import get_lapack_funcs

    invert = get_lapack_funcs("trtri", (upper,))
    blocks = [slice(start, start + _PIVOT_ROWS) for start in range(0, len(upper), _PIVOT_ROWS)]
    for pivot in blocks:
        root = np.tril(invert(_cholesky(upper[pivot, pivot].copy()), lower=True)[0])
        before, after = slice(pivot.start), slice(pivot.start, None)
        half = root @ np.hstack([upper[before, pivot].T, upper[pivot, after]])
        for block in blocks:
            if block != pivot:
                upper[block, block.start :] -= half[:, block].T @ half[:, block.start :]
        solved = root.T @ half
        upper[before, pivot], upper[pivot, after] = solved[:, before].T, solved[:, after]
        upper[pivot, pivot] = -root.T @ root
    np.negative(upper, out=upper)
