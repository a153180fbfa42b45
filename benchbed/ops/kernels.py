"""Compiled CPU loops for the ops that torch cannot fuse. Tests hold each to its torch form.

No two threads add to the same number, so results do not depend on the thread count.
Indices are cast to unsigned, which spares numba its check for negative ones.
Arrays are copied in loops, since assigning one to a slice takes seconds to compile.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from numba import prange
from numba.core.cpu_options import ParallelOptions
from numpy import uint32, uint64

from benchbed.base.hashing import mix

# Only `prange` is parallel. Making loops of array expressions too would double the time to compile.
_OTHER_LOOPS = (
    "comprehension",
    "reduction",
    "inplace_binop",
    "setitem",
    "numpy",
    "stencil",
    "fusion",
)


def _kernel(function: Callable[..., None], **options: Any) -> Any:
    loops = ParallelOptions(dict.fromkeys(_OTHER_LOOPS, False))
    options |= {"parallel": loops, "nogil": True, "no_cfunc_wrapper": True}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # No folder can be written, so each process compiles for itself.
        return numba.njit(function, **options)


exact = _kernel
fast = partial(_kernel, fastmath={"reassoc", "contract"})
inline = partial(numba.njit, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
fast_inline = partial(inline, **fast.keywords)

type Array = np.ndarray


def use_threads(wanted: int) -> int:
    """Set the kernels' number of threads, within the size of numba's pool, and return it."""
    threads: int = min(wanted, numba.config.NUMBA_NUM_THREADS)
    numba.set_num_threads(threads)
    return threads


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


@fast_inline
def _add_observed(own: Array, right: Array, entries: Array, goal: Any, sums: Array) -> Any:
    """With e_i = own · right[i] − goal, add Σ e_i right[i] to as much of `sums` as there is.

    Returns Σ e_i².
    """
    last, zero = len(entries) - 1, own.dtype.type(0)
    squares = zero
    # Four entries at a time share each load of `own` and each store to `sums`.
    for p in range(0, last + 1, 4):
        a, b = uint32(entries[p]), uint32(entries[min(p + 1, last)])
        c, e = uint32(entries[min(p + 2, last)]), uint32(entries[min(p + 3, last)])
        wa = wb = wc = we = zero
        for d in range(len(own)):
            wa += own[d] * right[a, d]
            wb += own[d] * right[b, d]
            wc += own[d] * right[c, d]
            we += own[d] * right[e, d]
        wa, wb = wa - goal, wb - goal if p + 1 <= last else zero
        wc = wc - goal if p + 2 <= last else zero
        we = we - goal if p + 3 <= last else zero
        squares += wa * wa + wb * wb + wc * wc + we * we
        for d in range(len(sums)):
            sums[d] += wa * right[a, d] + wb * right[b, d] + wc * right[c, d] + we * right[e, d]
    return squares


@fast
def observed_product(
    threads: int, indptr: Array, indices: Array, left: Array, right: Array, out: Array
) -> None:
    for thread in prange(threads):
        for row in range(np.int64(thread), len(out), threads):
            out[row] = 0
            entries = indices[indptr[row] : indptr[row + 1]]
            _add_observed(left[row], right, entries, left.dtype.type(0), out[row])


@partial(fast, error_model="numpy")
def refit_rows(
    threads: int,
    indptr: Array,
    indices: Array,
    other: Array,
    of_rows: Array,
    of_columns: Array,
    typical: Array,
    steps: int,
    overshoot: float,
    own: Array,
    objectives: Array,
) -> None:
    """Conjugate gradients on each row of `own`, in place. An empty `typical` leaves them plain."""
    width, number = own.shape[1], own.dtype.type
    zero, one, tiny = number(0), number(1), number(1e-20)
    for thread in prange(threads):
        slope, direction = np.empty(width, own.dtype), np.empty(width, own.dtype)
        image, scales = np.empty(width, own.dtype), np.ones(width, own.dtype)
        for row in range(np.int64(thread), len(own), threads):
            x, entries, penalty = own[row], indices[indptr[row] : indptr[row + 1]], of_rows[row]
            degree = number(len(entries))
            for d in range(len(typical)):
                scales[d] = one / (penalty + of_columns[d] + degree * typical[d] + tiny)
            value = size = gain = zero
            for d in range(width):
                slope[d] = (penalty + of_columns[d]) * x[d]
                value += slope[d] * x[d]
            value += _add_observed(x, other, entries, one, slope)
            for d in range(width):
                direction[d] = scales[d] * slope[d]
                size += direction[d] * slope[d]
            for left in range(steps - 1, -1, -1):
                curvature = zero
                for d in range(width):
                    image[d] = (penalty + of_columns[d]) * direction[d]
                    curvature += image[d] * direction[d]
                # The last step needs its length alone.
                curvature += _add_observed(direction, other, entries, zero, image[: width * left])
                step = size / max(curvature, tiny)
                gain, previous, size = gain + step * size, size, zero
                for d in range(width):
                    x[d] -= number(overshoot) * step * direction[d]
                    slope[d] -= step * image[d]
                    size += scales[d] * slope[d] * slope[d]
                kept = size / max(previous, tiny)
                for d in range(width if left else 0):
                    direction[d] = scales[d] * slope[d] + kept * direction[d]
            objectives[row] = value - gain * overshoot * (2 - overshoot)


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


@fast
def all_dots(threads: int, left: Array, right: Array, rows: int, columns: int, out: Array) -> None:
    for n in prange((len(right) + columns - 1) // columns):
        first = n * columns
        strip = np.empty((right.shape[1], min(columns, len(right) - first)), right.dtype)
        for c in range(strip.shape[1]):
            for d in range(len(strip)):
                strip[d, c] = right[first + c, d]
        scratch = np.empty((rows, strip.shape[1]), left.dtype)
        for start in range(0, len(left), rows):
            some = left[start : start + rows]
            np.dot(some, strip, scratch[: len(some)])
            for r in range(len(some)):
                line = out[start + r, first : first + columns]
                for c in range(len(line)):
                    line[c] = scratch[r, c]


@inline
def _layer(x: Array, weight: Array, bias: Array, slope: np.float32, out: Array) -> None:
    np.dot(x, weight, out)
    for r in range(len(out)):
        for c in range(len(bias)):
            value = out[r, c] + bias[c]
            out[r, c] = value * (np.float32(1) if value > 0 else slope)


@inline
def _relu(value: np.float32) -> np.float32:
    """Unlike max(), it passes NaN on."""
    return np.float32(0) if value <= 0 else value


@fast
def rectified(
    threads: int, x: Array, weight: Array, bias: Array, slope: float, tile: int, out: Array
) -> None:
    """out = LeakyReLU(x · weight + bias), `tile` rows at a time."""
    for n in prange((len(x) + tile - 1) // tile):
        _layer(
            x[n * tile : (n + 1) * tile],
            weight,
            bias,
            np.float32(slope),
            out[n * tile : (n + 1) * tile],
        )


@fast
def mlp_scores(
    threads: int,
    left: Array,
    right: Array,
    product: bool,
    sizes: Array,
    packed: Array,
    head: Array,
    tile: int,
    out: Array,
) -> None:
    """`packed` holds each layer's inputs × outputs weights, and then its bias."""
    tiles = (len(right) + tile - 1) // tile
    for thread in prange(threads):
        scratch = np.empty((2, tile * sizes.max()), left.dtype)
        for task in range(np.int64(thread), tiles * len(left), threads):
            b, start = task % len(left), task // len(left) * tile
            own, others = left[b], right[start : start + tile]
            rows, at = len(others), 0
            x = scratch[1][: rows * len(own)].reshape(rows, len(own))
            for r in range(rows):
                for d in range(len(own)):
                    x[r, d] = own[d] * others[r, d] if product else _relu(own[d] + others[r, d])
            for layer in range(len(sizes) - 1):
                inputs, outputs = sizes[layer], sizes[layer + 1]
                end = at + inputs * outputs
                y = scratch[layer % 2][: rows * outputs].reshape(rows, outputs)
                _layer(
                    x,
                    packed[at:end].reshape(inputs, outputs),
                    packed[end : end + outputs],
                    np.float32(0),
                    y,
                )
                x, at = y, end + outputs
            for r in range(rows):
                total = np.float32(0)
                for d in range(len(head)):
                    total += x[r, d] * head[d]
                out[b, start + r] = total


@inline
def _matrix(flat: Array, at: int, rows: int, columns: int) -> Array:
    return flat[at : at + rows * columns].reshape(rows, columns)


@fast
def mlp_pairs(threads: int, left: Array, right: Array, mlp: Any, shares: int, out: Array) -> None:
    """`mlp` is (product, sizes, packed, tile, states).

    `packed` holds each layer's outputs × inputs weights and its bias, and then the head. `states`
    gets, for one tile of pairs after another, their join and each layer's output.
    """
    product, sizes, packed, tile, states = mlp
    for share in prange(shares):
        pairs = _pairs_of(right, np.int64(share), shares)
        _mlp_forward(left, right, (product, sizes, packed, tile, states), pairs, out.reshape(-1))


@fast
def mlp_pairs_backward(
    threads: int,
    left: Array,
    right: Array,
    mlp: Any,
    grad: Array,
    to_left: Array,
    to_right: Array,
    to_packed: Array,
) -> None:
    """Each of len(to_packed) shares of the batch adds to a partial sum of its own."""
    product, sizes, packed, tile, states = mlp
    for share in prange(len(to_packed)):
        pairs = _pairs_of(right, np.int64(share), len(to_packed))
        sums = to_left, to_right, to_packed[share]
        _mlp_backward(
            left, right, (product, sizes, packed, tile, states), pairs, grad.reshape(-1), sums
        )


@inline
def _pairs_of(right: Array, share: int, shares: int) -> tuple[int, int]:
    """Where a share's pairs start and end. No two shares have the same row."""
    rows, count = right.shape[:2]
    return rows * share // shares * count, rows * (share + 1) // shares * count


@fast_inline
def _mlp_forward(left: Array, right: Array, mlp: Any, pairs: Any, out: Array) -> None:
    product, sizes, packed, tile, states = mlp
    others, head = right.reshape(len(out), sizes[0]), packed[len(packed) - sizes[-1] :]
    for start in range(pairs[0], pairs[1], tile):
        rows, state, at = min(tile, pairs[1] - start), start * sizes.sum(), 0
        x = _matrix(states, state, rows, sizes[0])
        for r in range(rows):
            own, other = left[(start + r) // right.shape[1]], others[start + r]
            for d in range(len(own)):
                x[r, d] = own[d] * other[d] if product else _relu(own[d] + other[d])
        for outputs in sizes[1:]:
            weight, state = _matrix(packed, at, outputs, x.shape[1]), state + x.size
            y, at = _matrix(states, state, rows, outputs), at + weight.size + outputs
            _layer(x, weight.T, packed[at - outputs : at], np.float32(0), y)
            x = y
        np.dot(x, head, out[start : start + rows])


@fast_inline
def _mlp_backward(left: Array, right: Array, mlp: Any, pairs: Any, grad: Array, sums: Any) -> None:
    product, sizes, packed, tile, states = mlp
    to_left, to_right, to_packed = sums
    others, to_others = right.reshape(len(grad), sizes[0]), to_right.reshape(len(grad), sizes[0])
    scratch, terms = np.empty((2, tile * sizes.max()), left.dtype), np.empty_like(packed)
    for start in range(pairs[0], pairs[1], tile):
        rows, at = min(tile, pairs[1] - start), len(packed) - sizes[-1]
        state, head = (start + rows) * sizes.sum() - rows * sizes[-1], packed[at:]
        y = _matrix(states, state, rows, len(head))
        to_y = _matrix(scratch[len(sizes) % 2], 0, rows, len(head))
        np.dot(grad[start : start + rows], y, terms[at:])
        for r in range(rows):
            incoming = grad[start + r]
            for d in range(len(head)):
                to_y[r, d] = incoming * head[d]
        for layer in range(len(sizes) - 1, 0, -1):
            inputs, outputs = sizes[layer - 1], sizes[layer]
            of_bias = terms[at - outputs : at]
            of_bias[:] = 0
            for r in range(rows):
                for d in range(outputs):
                    value = to_y[r, d] * np.float32(y[r, d] > 0)
                    to_y[r, d] = value
                    of_bias[d] += value
            at, state = at - outputs * (inputs + 1), state - rows * inputs
            y = _matrix(states, state, rows, inputs)
            to_x = _matrix(scratch[layer % 2], 0, rows, inputs)
            np.dot(to_y, _matrix(packed, at, outputs, inputs), to_x)
            np.dot(to_y.T, y, _matrix(terms, at, outputs, inputs))
            to_y = to_x
        for d in range(len(terms)):
            to_packed[d] += terms[d]
        for r in range(rows):
            b, other, to_other = (
                (start + r) // right.shape[1],
                others[start + r],
                to_others[start + r],
            )
            for d in range(len(other)):
                to_other[d] = to_y[r, d] * (left[b, d] if product else np.float32(y[r, d] > 0))
            for d in range(len(other)):
                to_left[b, d] += to_y[r, d] * other[d] if product else to_other[d]


@fast
def rectified_backward(
    threads: int,
    x: Array,
    weight: Array,
    out: Array,
    grad: Array,
    slope: float,
    tile: int,
    to_x: Array,
    to_weight: Array,
    to_bias: Array,
) -> None:
    """Each of len(to_weight) shares of the rows adds to a partial sum of its own."""
    shares, leak = len(to_weight), np.float32(slope)
    for share in prange(shares):
        scratch, term = np.empty((tile, len(weight)), x.dtype), np.empty_like(weight)
        of_weight, of_bias, flat = to_weight[share].reshape(-1), to_bias[share], term.reshape(-1)
        end = len(x) * (share + 1) // shares
        for start in range(len(x) * share // shares, end, tile):
            stop = min(start + tile, end)
            passed, incoming, active = scratch[: stop - start], grad[start:stop], out[start:stop]
            for r in range(len(passed)):
                for c in range(len(of_bias)):
                    value = incoming[r, c] * (np.float32(1) if active[r, c] > 0 else leak)
                    passed[r, c] = value
                    of_bias[c] += value
            np.dot(passed, weight, to_x[start:stop])
            np.dot(passed.T, x[start:stop], term)
            for c in range(len(flat)):
                of_weight[c] += flat[c]


@fast
def adam(
    threads: int, weight: Array, grad: Array, mean: Array, square: Array, factors: Array
) -> None:
    to_mean, to_square, kept, rate, epsilon = factors
    for i in prange(len(weight)):
        m = mean[i] + to_mean * (grad[i] - mean[i])
        v = square[i] + to_square * (grad[i] * grad[i] - square[i])
        mean[i], square[i] = m, v
        weight[i] = kept * weight[i] - rate * m / (np.sqrt(v) + epsilon)


@fast
def elastic_net(
    threads: int,
    indptr: Array,
    indices: Array,
    gram: Array,
    diagonal: Array,
    l1: float,
    l2: float,
    sweeps: int,
    tolerance: float,
    out: Array,
) -> None:
    """`gram` and `out` are the entries of CSR matrices. A full row needs no `indices`."""
    size = len(diagonal)
    for thread in prange(threads):
        residual = np.zeros(size, gram.dtype)
        for j in range(np.int64(thread), size, threads):
            first, weights = indptr[j], out[indptr[j] : indptr[j + 1]]
            full = len(weights) == size
            for p in range(len(weights)):
                residual[p if full else indices[first + p]] = gram[first + p]
            for _ in range(sweeps):
                moved = 0.0
                for p in range(len(weights)):
                    i = p if full else indices[first + p]
                    if (weights[p] == 0 and residual[i] <= l1) or i == j:
                        continue
                    new = max(residual[i] + diagonal[i] * weights[p] - l1, 0) / (diagonal[i] + l2)
                    step = np.float32(new - weights[p])
                    weights[p], moved = new, max(moved, abs(float(step)))
                    row = gram[indptr[i] : indptr[i + 1]]
                    if len(row) == size:
                        for other in range(size):
                            residual[other] -= step * row[other]
                    else:
                        for q in range(indptr[i], indptr[i + 1]):
                            residual[np.uint32(indices[q])] -= step * gram[q]
                if moved <= tolerance:
                    break


_mix = inline(mix)
_MOST_COUNTED = 2048


@inline
def _below(score: float, tie: int, other_score: float, other_tie: int) -> bool:
    return (score < other_score) | ((score == other_score) & (tie < other_tie))


@inline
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


@inline
def _lower_bound(line: Array, k: int, maxima: Array) -> float:
    """A value that k of the line's entries reach, and not many more: few then meet the heap."""
    groups = len(maxima)
    for g in range(groups):
        maxima[g] = line[g]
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


@inline
def _rank_by_counting(scores: Array, ties: Array, cols: Array, out: Array) -> None:
    """An entry's rank is the number above it. That has no branches, so it beats a small heap."""
    for place in range(len(out)):
        out[place] = -1
    for a in range(len(scores)):
        own, tie, above, equal = scores[a], ties[a], np.int32(0), np.int32(0)
        for b in range(len(scores)):
            above = np.int32(above + (scores[b] > own))
            equal = np.int32(equal + (scores[b] == own))
        rank = np.int64(above)
        for b in range(len(scores) if equal > 1 and rank < len(out) else 0):
            rank += (scores[b] == own) & ((ties[b] > tie) | ((ties[b] == tie) & (b < a)))
        if rank < len(out):
            out[rank] = cols[a]


@exact
def top_k(
    threads: int,
    scores: Array,
    starts: Array,
    width: int,
    row_keys: Array,
    col_keys: Array,
    floor: float,
    indptr: Array,
    excluded: Array,
    out: Array,
) -> None:
    """Rows of at most `width` scores lie end to end, and `col_keys` is a row's or every score's.

    With an empty `indptr`, nothing is excluded.
    """
    k, lowest = out.shape[1], np.finfo(scores.dtype).min
    for thread in prange(threads):
        best, ties, cols = np.empty(k, scores.dtype), np.empty(k, np.int64), np.empty(k, np.int64)
        groups = np.empty((k // 8 + 1) * 32, scores.dtype)
        masked, values = np.empty(width, scores.dtype), np.empty(width, scores.dtype)
        places, keys = np.empty(width, np.int64), np.empty(width, np.int64)
        for row in range(np.int64(thread), len(out), threads):
            line = scores[starts[row] : starts[row + 1]]
            of_line = col_keys[starts[row] if len(col_keys) == len(scores) else 0 :]
            maxima = groups[: len(line)]
            if len(indptr):
                for col in range(len(line)):
                    masked[col] = lowest if line[col] < lowest else line[col]
                for p in range(indptr[row], indptr[row + 1]):
                    masked[excluded[p]] = -np.inf
                line = masked
            bound = _lower_bound(line, k, maxima) if len(line) else lowest
            # Only the groups whose maximum reaches the bound can hold one of the best.
            found = 0
            for group in range(len(maxima)):
                for col in range(group, len(line) if maxima[group] >= bound else 0, len(maxima)):
                    value = line[uint64(col)]
                    values[uint64(found)], places[uint64(found)] = value, col
                    found += (value >= bound) & (value > floor)
            for c in range(found):
                keys[c] = _mix(row_keys[row] + of_line[uint64(places[c])])
            if found <= min(4 * k + 64, _MOST_COUNTED):
                _rank_by_counting(values[:found], keys[:found], places, out[row])
                continue
            for place in range(k):
                best[place], ties[place], cols[place] = floor, 0, -1
            for c in range(found):
                if _below(best[0], ties[0], values[c], keys[c]):
                    _sink(best, ties, cols, k, (values[c], keys[c], places[c]))
            for size in range(k - 1, -1, -1):
                out[row, size] = cols[0]
                _sink(best, ties, cols, size, (best[size], ties[size], cols[size]))
