"""Dense linear algebra on interaction matrices."""

import torch
from torch import Tensor

from benchbed.errors import Diverged
from benchbed.ops import device as devices
from benchbed.ops.sparse import Sparse

_MIRROR_BLOCK = 256


def gram(matrix: Sparse) -> Tensor:
    """matrixᵀ · matrix, dense."""
    if devices.has_kernels(matrix.values):
        return matrix.T @ matrix
    size = matrix.shape[1]
    out, columns = matrix.values.new_empty(size, size), torch.arange(size, device=matrix.device)
    for block in devices.blocks(size, max(matrix.shape), matrix.device):
        out[block] = matrix.T[columns[block]] @ matrix
    return out


def invert_positive_definite(matrix: Tensor) -> Tensor:
    """The inverse, by Cholesky. It may overwrite `matrix`."""
    if devices.has_kernels(matrix) or matrix.device.type == "mps":
        # LAPACK works in place, which saves two copies. Apple GPUs have no such inverse.
        from scipy.linalg import get_lapack_funcs

        host = matrix.cpu()
        factor, invert = get_lapack_funcs(("potrf", "potri"), (host.numpy(),))
        triangle, failed = factor(host.numpy().T, lower=True, overwrite_a=True, clean=False)
        if not failed:
            upper = torch.from_numpy(invert(triangle, lower=True, overwrite_c=True)[0].T)
            return _mirror_upper(upper).to(matrix.device)
    else:
        triangle, failed = torch.linalg.cholesky_ex(matrix)
        if not failed:
            return torch.cholesky_inverse(triangle).mT.contiguous()
    raise Diverged("the matrix is too close to singular to invert; raise l2")


def _mirror_upper(matrix: Tensor) -> Tensor:
    for start in range(0, len(matrix), _MIRROR_BLOCK):
        block = slice(start, start + _MIRROR_BLOCK)
        corner = matrix[block, block]
        corner.copy_(corner.triu() + corner.triu(1).T)
        matrix[block.stop :, block] = matrix[block, block.stop :].T
    return matrix
