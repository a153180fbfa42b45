"""Kernels over CSR matrices."""

import numpy as np
from numba import prange
from numpy import uint32, uint64

from benchbed.ops.kernels.launching import Array, exact, fast


@exact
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


@fast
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
