"""Kernels over chosen rows of embedding tables."""

import numpy as np
from numba import prange
from numpy import uint32

from benchbed.ops.kernels.launching import Array, fast


@fast
def pair_dots(
    threads: int, left: Array, right: Array, rows: Array, cols: Array, out: Array
) -> None:
    for b in prange(len(rows)):
        row = uint32(rows[b])
        for c in range(cols.shape[1]):
            col = uint32(cols[b, c])
            total = left.dtype.type(0)
            for d in range(left.shape[1]):
                total += left[row, d] * right[col, d]
            out[b, c] = total


@fast
def pair_dots_backward(
    threads: int,
    left: Array,
    right: Array,
    rows: Array,
    cols: Array,
    grad: Array,
    to_left: Array,
    to_right: Array,
) -> None:
    shares = max(1, threads // 2)
    for task in prange(2 * shares):
        on_left = task < shares
        source, target = (right, to_left) if on_left else (left, to_right)
        share = np.int64(task) % shares
        low, high = len(target) * share // shares, len(target) * (share + 1) // shares
        for b in range(len(rows)):
            for c in range(cols.shape[1]):
                row, col = uint32(rows[b]), uint32(cols[b, c])
                written, read = (row, col) if on_left else (col, row)
                if low <= written < high:
                    weight = grad[b, c]
                    for d in range(left.shape[1]):
                        target[written, d] += weight * source[read, d]


@fast
def pair_products_backward(
    threads: int,
    own: Array,
    table: Array,
    index: Array,
    grad: Array,
    to_own: Array,
    to_table: Array,
) -> None:
    """Each of len(to_table) shares of the batch adds to a partial sum of its own."""
    shares = len(to_table)
    for share in prange(shares):
        sums = to_table[share]
        sums[:] = 0
        for b in range(len(own) * share // shares, len(own) * (share + 1) // shares):
            to_own[b] = 0
            for c in range(index.shape[1]):
                row = uint32(index[b, c])
                for d in range(own.shape[1]):
                    to_own[b, d] += grad[b, c, d] * table[row, d]
                for d in range(own.shape[1]):
                    sums[row, d] += grad[b, c, d] * own[b, d]


@fast
def add_rows(threads: int, index: Array, rows: Array, out: Array) -> None:
    for thread in prange(threads):
        share = np.int64(thread)
        low, high = len(out) * share // threads, len(out) * (share + 1) // threads
        out[low:high] = 0
        for b in range(len(index)):
            if low <= index[b] < high:
                row = uint32(index[b])
                for d in range(out.shape[1]):
                    out[row, d] += rows[b, d]


@fast
def row_squares(threads: int, table: Array, weights: Array, out: Array) -> None:
    for row in prange(len(table)):
        total = table.dtype.type(0)
        for d in range(table.shape[1] if weights[row] else 0):
            total += table[row, d] * table[row, d]
        out[row] = total


@fast
def observed_product(
    threads: int, indptr: Array, indices: Array, left: Array, right: Array, out: Array
) -> None:
    width = left.shape[1]
    for thread in prange(threads):
        for row in range(np.int64(thread), len(out), threads):
            own, sums = left[row], out[row]
            sums[:] = 0
            last, zero = indptr[row + 1] - 1, left.dtype.type(0)
            # Four entries at a time share each load of `own` and each store to `sums`.
            for p in range(indptr[row], last + 1, 4):
                a, b = uint32(indices[p]), uint32(indices[min(p + 1, last)])
                c, e = uint32(indices[min(p + 2, last)]), uint32(indices[min(p + 3, last)])
                wa = wb = wc = we = zero
                for d in range(width):
                    wa += own[d] * right[a, d]
                    wb += own[d] * right[b, d]
                    wc += own[d] * right[c, d]
                    we += own[d] * right[e, d]
                wb = wb if p + 1 <= last else zero
                wc = wc if p + 2 <= last else zero
                we = we if p + 3 <= last else zero
                for d in range(width):
                    sums[d] += (
                        wa * right[a, d] + wb * right[b, d] + wc * right[c, d] + we * right[e, d]
                    )
