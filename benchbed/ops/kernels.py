"""Compiled CPU loops for the ops that torch cannot fuse. Tests hold each to its torch form.

No two threads add to the same number, so results do not depend on the thread count.
Indices are cast to unsigned, which spares numba its check for negative ones.
"""

from typing import Any

import numba
import numpy as np
import torch
from numba import prange
from numpy import uint32, uint64

from benchbed.hashing import mix

# Starting numba's pool resets the OpenMP thread count that it shares with torch.
_threads = torch.get_num_threads()
numba.get_num_threads()
torch.set_num_threads(_threads)

_exact = numba.njit(parallel=True, cache=True, nogil=True)
_fast = numba.njit(parallel=True, cache=True, nogil=True, fastmath={"reassoc", "contract"})
_inline = numba.njit(forceinline=True)
_mix = numba.njit(mix)

Array = np.ndarray


def launch(kernel: Any, *arguments: Any) -> None:
    """Run a kernel on tensors, with as many threads as torch uses."""
    threads = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
    numba.set_num_threads(threads)
    arrays = [a.detach().contiguous().numpy() if torch.is_tensor(a) else a for a in arguments]
    kernel(threads, *arrays)


@_fast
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


@_fast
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


@_fast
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


@_fast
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


@_exact
def nth_unseen(threads: int, indptr: Array, gaps: Array, users: Array, ranks: Array) -> None:
    for b in prange(len(users)):
        start, degree = indptr[users[b]], indptr[users[b] + 1] - indptr[users[b]]
        for c in range(ranks.shape[1] if degree else 0):
            rank, at, span = ranks[b, c], np.int64(start), np.int64(degree)
            while span > 1:
                half = span >> 1
                at += half * (gaps[uint64(at + half)] <= rank)
                span -= half
            ranks[b, c] = rank + at - start + (gaps[uint64(at)] <= rank)


@_fast
def sparse_product(
    threads: int,
    indptr: Array,
    values: Array,
    starts: Array,
    stops: Array,
    other_indices: Array,
    other_values: Array,
    out: Array,
) -> None:
    """Entry p adds values[p] times the other matrix's entries from starts[p] to stops[p]."""
    one, two, three, four = uint64(1), uint64(2), uint64(3), uint64(4)
    for thread in prange(threads):
        for row in range(np.int64(thread), len(out), threads):
            sums = out[row]
            sums[:] = 0
            for p in range(indptr[row], indptr[row + 1]):
                weight, q, stop = values[p], uint64(starts[p]), uint64(stops[p])
                while q + four <= stop:
                    sums[uint32(other_indices[q])] += weight * other_values[q]
                    sums[uint32(other_indices[q + one])] += weight * other_values[q + one]
                    sums[uint32(other_indices[q + two])] += weight * other_values[q + two]
                    sums[uint32(other_indices[q + three])] += weight * other_values[q + three]
                    q += four
                for rest in range(q, stop):
                    sums[uint32(other_indices[rest])] += weight * other_values[rest]


@_inline
def _below(score: float, tie: int, other_score: float, other_tie: int) -> bool:
    return (score < other_score) | ((score == other_score) & (tie < other_tie))


@_inline
def _sink(scores: Array, ties: Array, cols: Array, size: int, entry: Any) -> None:
    """Put `entry` in place of the root of a heap that has the worst on top."""
    score, tie, col = entry
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += _below(scores[child + 1], ties[child + 1], scores[child], ties[child])
        if not _below(scores[child], ties[child], score, tie):
            break
        scores[at], ties[at], cols[at] = scores[child], ties[child], cols[child]
        at = child
    scores[at], ties[at], cols[at] = score, tie, col


@_inline
def _lower_bound(line: Array, k: int, maxima: Array) -> float:
    """A value that k of the line's entries reach, and not many more: few then meet the heap."""
    groups = len(maxima)
    maxima[:] = line[:groups]
    for start in range(groups, len(line), groups):
        part = line[start : start + groups]
        for g in range(len(part)):
            maxima[g] = part[g] if part[g] > maxima[g] else maxima[g]
    low = high = maxima[0]
    for value in maxima:
        low, high = min(low, value), max(high, value)
    for _ in range(12):
        middle, reached = line.dtype.type(low / 2 + high / 2), 0
        for g in range(groups):
            reached += maxima[g] >= middle
        low, high = (middle, high) if reached >= k else (low, middle)
    return low


@_exact
def top_k(
    threads: int, scores: Array, row_keys: Array, col_keys: Array, floor: float, out: Array
) -> None:
    k = out.shape[1]
    for thread in prange(threads):
        best, ties, cols = np.empty(k, scores.dtype), np.empty(k, np.int64), np.empty(k, np.int64)
        maxima = np.empty(min((k // 8 + 1) * 32, scores.shape[1]), scores.dtype)
        for row in range(np.int64(thread), len(out), threads):
            best[:], ties[:], cols[:] = floor, 0, -1
            line = scores[row]
            bound = _lower_bound(line, k, maxima)
            for col in range(len(line)):
                if line[col] >= bound and line[col] > floor:
                    tie = _mix(row_keys[row] + col_keys[col])
                    if _below(best[0], ties[0], line[col], tie):
                        _sink(best, ties, cols, k, (line[col], tie, col))
            for size in range(k - 1, -1, -1):
                out[row, size] = cols[0]
                _sink(best, ties, cols, size, (best[size], ties[size], cols[size]))
