"""Kernels over dense arrays."""

import numpy as np
from numba import prange

from benchbed.ops.kernels.launching import Array, fast


@fast
def rectified(threads: int, x: Array, weight: Array, bias: Array, tile: int, out: Array) -> None:
    """out = ReLU(x · weight + bias), `tile` rows at a time."""
    zero = x.dtype.type(0)
    for n in prange((len(x) + tile - 1) // tile):
        rows = out[n * tile : (n + 1) * tile]
        np.dot(x[n * tile : (n + 1) * tile], weight, rows)
        for r in range(len(rows)):
            for c in range(len(bias)):
                value = rows[r, c] + bias[c]
                rows[r, c] = zero if value <= zero else value


@fast
def rectified_backward(
    threads: int,
    x: Array,
    weight: Array,
    out: Array,
    grad: Array,
    tile: int,
    to_x: Array,
    to_weight: Array,
    to_bias: Array,
) -> None:
    """Each of len(to_weight) shares of the rows adds to a partial sum of its own."""
    shares, zero = len(to_weight), x.dtype.type(0)
    for share in prange(shares):
        scratch, term = np.empty((tile, len(weight)), x.dtype), np.empty_like(weight)
        of_weight, of_bias, flat = to_weight[share].reshape(-1), to_bias[share], term.reshape(-1)
        end = len(x) * (share + 1) // shares
        for start in range(len(x) * share // shares, end, tile):
            stop = min(start + tile, end)
            passed, incoming, active = scratch[: stop - start], grad[start:stop], out[start:stop]
            for r in range(len(passed)):
                for c in range(len(of_bias)):
                    value = incoming[r, c] * x.dtype.type(active[r, c] > zero)
                    passed[r, c] = value
                    of_bias[c] += value
            np.dot(passed, weight, to_x[start:stop])
            np.dot(passed.T, x[start:stop], term)
            for c in range(len(flat)):
                of_weight[c] += flat[c]


@fast
def elastic_net(
    threads: int, gram: Array, l1: float, l2: float, sweeps: int, tolerance: float, out: Array
) -> None:
    diagonal = np.diag(gram).copy()
    for thread in prange(threads):
        for j in range(np.int64(thread), len(out), threads):
            weights, residual = out[j], gram[j].copy()
            for _ in range(sweeps):
                moved = 0.0
                for i in range(len(out)):
                    if (weights[i] == 0 and residual[i] <= l1) or i == j:
                        continue
                    new = max(residual[i] + diagonal[i] * weights[i] - l1, 0) / (diagonal[i] + l2)
                    step = np.float32(new - weights[i])
                    weights[i], moved = new, max(moved, abs(float(step)))
                    for other in range(len(out)):
                        residual[other] -= step * gram[i, other]
                if moved <= tolerance:
                    break
