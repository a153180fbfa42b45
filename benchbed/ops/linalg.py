"""Dense linear algebra on interaction matrices: products, inverses and solvers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
lazy from scipy.linalg import get_lapack_funcs

from benchbed.errors import Diverged
from benchbed.ops import device as devices
from benchbed.ops.pairs import observed_product
from benchbed.ops.sparse import Sparse, accumulate_rows

_MIRROR_BLOCK = 256
_MOST_CELLS, _TERMS_PER_CELL = 1 << 26, 4
_TINY = 1e-20
_MOST_DRIFT = 1e3
# On several threads, OpenBLAS's Cholesky overruns a buffer at about 26,000 rows, or half that in
# float64.
_LARGEST_WHOLE = 8192
_PIVOT_ROWS = 1024
# A sweep's temporaries are as large as this many strips of pivot rows.
_STRIPS = 5
_SINGULAR = "the matrix is too close to singular to invert; raise l2"


def gram(matrix: Sparse) -> Tensor:
    """matrixᵀ · matrix, dense."""
    if devices.needs_gradient(matrix.values):
        return matrix.T @ matrix
    if devices.has_kernels(matrix.values):
        # Rows are sorted, so starting each at the entry itself gives just the upper triangle.
        return mirror_upper(accumulate_rows(matrix.T, matrix, matrix.pattern.transposed[1]))
    size = matrix.shape[1]
    out, columns = matrix.values.new_empty(size, size), torch.arange(size, device=matrix.device)
    for block in devices.blocks(size, max(matrix.shape), matrix.device):
        out[block] = matrix.T[columns[block]] @ matrix
    return out


def filled_gram(matrix: Sparse) -> Tensor | None:
    """`gram` where it is small and so full that its symmetry saves time over blocks, or None."""
    cells, terms = matrix.shape[1] ** 2, matrix.degrees.float().square().sum()
    return gram(matrix) if cells <= _MOST_CELLS and terms > _TERMS_PER_CELL * cells else None


def mirror_upper(matrix: Tensor) -> Tensor:
    for start in range(0, len(matrix), _MIRROR_BLOCK):
        block = slice(start, start + _MIRROR_BLOCK)
        corner = matrix[block, block]
        corner.copy_(corner.triu() + corner.triu(1).T)
        matrix[block.stop :, block] = matrix[block, block.stop :].T
    return matrix


def right_singular_vectors(
    matrix: Sparse, rank: int, rounds: int, seed: int | None = None
) -> Tensor:
    """The top `rank` as columns, by subspace iteration. `seed`, or torch's, fixes its start."""
    rank = min(rank, *matrix.shape)
    width = min(rank + max(rank // 2, 32), *matrix.shape)
    generator = None if seed is None else torch.Generator(matrix.device).manual_seed(seed)
    basis = torch.randn(matrix.shape[1], width, device=matrix.device, generator=generator)
    if matrix.values.requires_grad:
        basis = basis.to(matrix.values.dtype)
    done, stride, scale = 0, 1, 1.0
    while done < rounds:
        for _ in range(stride):
            basis = (matrix.T @ (matrix @ basis)).div_(scale)
        basis, lengths = _orthonormal(basis)
        # A QR costs ten rounds, so it waits for as many as float32 can keep the columns apart.
        drift = math.log(max(lengths) / min(lengths)) / stride
        scale *= max(lengths) ** (1 / stride) if done else 1
        safe = int(math.log(_MOST_DRIFT) / max(drift, 1)) if done else 1
        done += stride
        stride = min(max(safe, 1), rounds - done)
    image = matrix @ basis
    directions = torch.linalg.eigh((image.T @ image).cpu().double()).eigenvectors
    return basis @ directions[:, -rank:].flip(1).to(basis.dtype).to(matrix.device)


def _orthonormal(columns: Tensor) -> tuple[Tensor, list[float]]:
    """A basis for the columns, and the length of what each adds to those before it."""
    # Apple GPUs have no QR.
    basis, triangle = torch.linalg.qr(columns.cpu() if columns.device.type == "mps" else columns)
    lengths = triangle.diagonal().abs().clamp(min=_TINY).tolist()
    return basis.contiguous().to(columns.device), lengths


def conjugate_gradient(
    apply: Callable[[Tensor], Tensor], target: Tensor, start: Tensor, steps: int
) -> tuple[Tensor, Tensor]:
    """Improve `start` towards apply(x) = target, where each row is a positive definite system.

    Returns x, and the value there of what is minimised: Σ x·apply(x) − 2 x·target.
    """
    x, residual = start, target - apply(start)
    direction, size = residual, torch.linalg.vecdot(residual, residual)[:, None]
    for _ in range(steps):
        image = apply(direction)
        step = size / torch.linalg.vecdot(direction, image)[:, None].clamp(min=_TINY)
        x, residual = x.addcmul(step, direction), residual.addcmul(step, image, value=-1)
        previous, size = size, torch.linalg.vecdot(residual, residual)[:, None]
        direction = residual.addcmul(size / previous.clamp(min=_TINY), direction)
    return x, -(x * (target + residual)).sum()


def refit_factors(
    matrix: Sparse,
    own: Tensor,
    other: Tensor,
    penalties: Tensor,
    everywhere: float,
    steps: int,
    overshoot: float = 1,
    precondition: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Half a sweep of ALS: lower Σ_entries (p·q − 1)² + `everywhere` Σ_all (p·q)² + Σ λ_p ‖p‖².

    Each row p of `own` goes `overshoot` times as far as `steps` of conjugate gradients lead.
    Returns both sides, turned together so that the columns of `other` are orthogonal, and the sum.
    """
    if matrix.shape != (len(own), len(other)) or penalties.shape != (len(own),):
        raise ValueError(f"the factors and penalties do not fit a matrix of {matrix.shape}")
    if devices.needs_gradient(own, other, penalties):
        raise ValueError("refit_factors has no gradient; detach() what it is given")
    spread, axes = torch.linalg.eigh((other.T @ other).cpu().double().nan_to_num())
    own, other = own @ axes.to(own), other @ axes.to(own)
    of_columns = everywhere * spread.clamp(min=0).to(own)
    typical = matrix.T.degrees.to(own) @ other.square() / max(len(matrix.values), 1)
    if devices.has_kernels(own):
        objectives = own.new_empty(len(own))
        system = other, penalties.to(own), of_columns, typical[: None if precondition else 0]
        arrays = matrix.pattern.indptr, matrix.columns, *system, steps, float(overshoot)
        devices.launch("refit_rows", *arrays, own, objectives)
        return own, other, objectives.sum()
    diagonal = penalties[:, None] + of_columns
    guess = diagonal + matrix.degrees[:, None] * typical + _TINY
    scales = guess.rsqrt() if precondition else own.new_ones(())
    target = matrix.with_values(torch.ones_like(matrix.values)) @ other

    def apply(x: Tensor) -> Tensor:
        return observed_product(matrix, x, other).addcmul_(diagonal, x)

    found, _ = conjugate_gradient(
        lambda y: scales * apply(scales * y), scales * target, own / scales, steps
    )
    own = own.lerp(scales * found, overshoot)
    return own, other, len(matrix.values) + (own * (apply(own) - 2 * target)).sum()


def inverse_memory(rows: int) -> int:
    """The bytes that hold a float32 matrix and invert it in place, on any device."""
    return 4 * rows * (rows + _STRIPS * min(rows, _PIVOT_ROWS))


def invert_positive_definite(matrix: Tensor) -> Tensor:
    """The inverse, by Cholesky. It may overwrite a `matrix` that needs no gradient."""
    if matrix.shape != (len(matrix), len(matrix)):
        raise ValueError(f"cannot invert a matrix of {tuple(matrix.shape)}")
    if matrix.requires_grad or devices.needs_gradient(matrix):
        if torch.linalg.cholesky_ex(matrix.detach()).info:
            raise Diverged(_SINGULAR)
        return torch.linalg.inv(matrix)
    # torch's own solvers hold four copies of the matrix, and take 1.5 times as long on a CPU.
    if not devices.has_kernels(matrix):
        _sweep(matrix, torch)
        return mirror_upper(matrix)
    host = matrix.numpy()
    # autograd cannot see NumPy's writes, and may have saved the matrix.
    torch.autograd.graph.increment_version(matrix)
    if len(host) > _LARGEST_WHOLE:
        _sweep(host, np)
    else:
        invert = get_lapack_funcs("potri", (host,))
        host = invert(_cholesky(host), lower=True, overwrite_c=True)[0].T
    return mirror_upper(torch.from_numpy(host))


def _cholesky(upper: np.ndarray) -> np.ndarray:
    """The lower factor, from an upper triangle that it may overwrite. The rest is not cleared."""
    factor = get_lapack_funcs("potrf", (upper,))
    triangle, failed = factor(upper.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise Diverged(_SINGULAR)
    return np.asarray(triangle)


def _sweep(upper: Any, library: Any) -> None:
    """Invert an upper triangle in place, by symmetric Gauss-Jordan steps on blocks of rows.

    `library` is NumPy or torch, whichever holds it. Each small pivot is factored on the host.
    """
    blocks = [slice(start, start + _PIVOT_ROWS) for start in range(0, len(upper), _PIVOT_ROWS)]
    for pivot in blocks:
        corner = torch.asarray(upper[pivot, pivot], device="cpu", copy=True).numpy()
        invert = get_lapack_funcs("trtri", (corner,))
        root = np.tril(invert(_cholesky(corner), lower=True)[0])
        root = library.asarray(root, device=upper.device)
        before, after = slice(pivot.start), slice(pivot.start, None)
        half = root @ library.hstack([upper[before, pivot].T, upper[pivot, after]])
        for block in blocks:
            if block != pivot:
                upper[block, block.start :] -= half[:, block].T @ half[:, block.start :]
        solved = root.T @ half
        upper[before, pivot], upper[pivot, after] = solved[:, before].T, solved[:, after]
        upper[pivot, pivot] = -root.T @ root
    library.negative(upper, out=upper)


def nonnegative_elastic_net[M: (Tensor, Sparse)](
    gram: M, l1: float, l2: float, sweeps: int, tolerance: float
) -> M:
    """Row j minimises wᵀGw/2 − G_j·w + l1 Σw + l2 ‖w‖²/2, with w ≥ 0 and w_j = 0.

    Coordinate descent: a row is done once a sweep moves none of its weights by over `tolerance`.
    It takes one weight at a time, which suits no GPU, so it always runs on the host.
    """
    size, host = gram.shape[0], torch.device("cpu")
    if gram.shape != (size, size):
        raise ValueError(f"a Gram matrix is square, not {tuple(gram.shape)}")
    if isinstance(gram, Sparse):
        # A weight stays at zero where G does, unless a negative entry of G lifts it.
        if (gram.values < 0).any():
            raise ValueError("a sparse Gram matrix may have no negative entry; pass its dense()")
        values, indptr, columns = gram.values, gram.pattern.indptr.long(), gram.columns
        diagonal = gram.with_values(values * (gram.rows == columns)).row_sums()
    else:
        values, diagonal = gram.flatten(), gram.diagonal()
        indptr, columns = torch.arange(size + 1) * size, torch.empty(0, dtype=torch.int32)
    if devices.needs_gradient(*filter(torch.is_tensor, (values, l1, l2))):
        raise ValueError("nonnegative_elastic_net has no gradient; detach() what it is given")
    copies = 1 if values.is_cpu else 2
    devices.require_memory(copies * values.nbytes, host, f"An elastic net on {size:,} items")
    weights = values.new_zeros(len(values), device=host)
    arrays = (tensor.cpu() for tensor in (indptr, columns, values, diagonal))
    devices.launch("elastic_net", *arrays, float(l1), float(l2), sweeps, float(tolerance), weights)
    weights = weights.to(gram.device)
    return gram.with_values(weights) if isinstance(gram, Sparse) else weights.view(size, size)
