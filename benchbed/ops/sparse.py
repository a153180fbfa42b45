"""A sparse matrix on a device, with a fast and differentiable product."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag

from benchbed.ops import device as devices
from benchbed.ops.pattern import Pattern

_LONG_ROW = 64
_STRIP_WIDTH = 64


@dataclass(frozen=True, eq=False)
class Sparse:
    """A CSR matrix with sorted rows. `matrix @ dense` passes gradients to the dense side."""

    pattern: Pattern
    values: Tensor
    symmetric: bool = False

    @classmethod
    def from_scipy(cls, matrix: Any, device: torch.device, symmetric: bool = False) -> Sparse:
        matrix = csr_array(matrix)
        if not matrix.has_canonical_format:
            matrix = matrix.tocoo().tocsr()
        indptr, indices = (
            torch.tensor(array, dtype=torch.int32, device=device)
            for array in (matrix.indptr, matrix.indices)
        )
        values = torch.tensor(matrix.data, dtype=torch.float32, device=device)
        return cls(Pattern(indptr, indices, matrix.shape), values, symmetric)

    @classmethod
    def from_lists(cls, columns: Tensor, values: Tensor, width: int) -> Sparse:
        """From rows × k lists of columns and their values. Column -1 is padding."""
        columns, order = columns.sort(1)
        values, present = values.gather(1, order), columns >= 0
        indptr = _starts(present.sum(1))
        return cls(Pattern(indptr, columns[present].int(), (len(columns), width)), values[present])

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    @property
    def device(self) -> torch.device:
        return self.values.device

    @property
    def rows(self) -> Tensor:
        """Each entry's row."""
        return self.pattern.rows

    @property
    def columns(self) -> Tensor:
        """Each entry's column."""
        return self.pattern.indices

    @property
    def degrees(self) -> Tensor:
        """Each row's number of entries."""
        return self.pattern.degrees

    @property
    def T(self) -> Sparse:
        return self if self.symmetric else self._transposed

    def with_values(self, values: Tensor) -> Sparse:
        """The same pattern with other values."""
        return Sparse(self.pattern, values)

    def scaled(self, rows: Tensor | None = None, columns: Tensor | None = None) -> Sparse:
        """diag(rows) · self · diag(columns)."""
        values = self.values
        if rows is not None:
            values = values * rows.index_select(0, self.rows)
        if columns is not None:
            values = values * columns.index_select(0, self.columns)
        return self.with_values(values)

    def row_sums(self) -> Tensor:
        return _bags(self, self.values.new_ones(self.shape[1], 1))[:, 0]

    def __getitem__(self, rows: Tensor) -> Sparse:
        """The given rows, in the given order."""
        degrees = self.degrees[rows]
        indptr = _starts(degrees)
        positions = torch.repeat_interleave(self.pattern.indptr[rows] - indptr[:-1], degrees)
        positions += torch.arange(len(positions), dtype=torch.int32, device=self.device)
        pattern = Pattern(
            indptr, self.columns.index_select(0, positions), (len(rows), self.shape[1])
        )
        return Sparse(pattern, self.values.index_select(0, positions))

    def split(self, size: int) -> Iterator[Sparse]:
        """Consecutive blocks of `size` rows. Their bounds are read from the device at once."""
        indptr = self.pattern.indptr
        bounds = [*indptr[:-1:size].tolist(), len(self.values)]
        for block, (start, stop) in enumerate(pairwise(bounds)):
            starts = indptr[block * size : (block + 1) * size + 1] - start
            pattern = Pattern(starts, self.columns[start:stop], (len(starts) - 1, self.shape[1]))
            yield Sparse(pattern, self.values[start:stop])

    def dense(self) -> Tensor:
        return self.values.new_zeros(self.shape).index_put_((self.rows, self.columns), self.values)

    def __matmul__(self, other: Tensor | Sparse) -> Tensor:
        """The product as a dense tensor, so take a block of rows first where that is large."""
        if self.shape[1] != other.shape[0]:
            raise ValueError(f"cannot multiply {self.shape} by {tuple(other.shape)}")
        if isinstance(other, Sparse):
            return _times_sparse(self, other)
        return _Product.apply(other, self)

    @cached_property
    def _transposed(self) -> Sparse:
        return self._rearranged(*self.pattern.transposed)

    @cached_property
    def _halved(self) -> Sparse:
        return self._rearranged(*self.pattern.halved)

    def _rearranged(self, pattern: Pattern, order: Tensor) -> Sparse:
        return Sparse(pattern, self.values.index_select(0, order))


def _starts(degrees: Tensor) -> Tensor:
    return torch.nn.functional.pad(degrees.cumsum(0), (1, 0)).int()


class _Product(torch.autograd.Function):
    """The gradient is a product with the transpose, so no activation is kept."""

    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: Sparse) -> Tensor:
        ctx.matrix = matrix
        return _times_dense(matrix, dense.detach())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _times_dense(ctx.matrix.T, grad), None


def _times_dense(matrix: Sparse, dense: Tensor) -> Tensor:
    rows, entries = matrix.shape[0], len(matrix.values)
    if not devices.has_kernels(dense):
        return _bags(matrix, dense)
    if dense.shape[1] > 2 * _STRIP_WIDTH and entries > 8 * len(dense):
        # Each dense row is read many times, so it pays to work on strips that stay in cache.
        return torch.cat([_times_dense(matrix, strip) for strip in dense.split(_STRIP_WIDTH, 1)], 1)
    if entries > _LONG_ROW * max(rows, len(dense)):
        halves = _bags(matrix._halved, dense)
        return halves[:rows] + halves[rows:]
    return _bags(matrix, dense)


def _bags(matrix: Sparse, dense: Tensor) -> Tensor:
    # Several times faster than torch's sparse layouts on a CPU, and every device has it.
    return embedding_bag(
        matrix.columns,
        dense.contiguous(),
        matrix.pattern.indptr,
        mode="sum",
        per_sample_weights=matrix.values.to(dense.dtype),
        include_last_offset=True,
    )


def _times_sparse(left: Sparse, right: Sparse) -> Tensor:
    if not devices.has_kernels(left.values):
        step = max(1, devices.block_cells(left.device) // left.shape[1])
        return torch.cat([_bags(right.T, rows.dense().T).T for rows in left.split(step)])
    return accumulate_rows(left, right, right.pattern.indptr.index_select(0, left.columns))


def accumulate_rows(left: Sparse, right: Sparse, starts: Tensor) -> Tensor:
    """left @ right on the CPU, where each entry of left meets its row of right from `starts` on."""
    from benchbed.ops import kernels

    out = left.values.new_empty(left.shape[0], right.shape[1])
    spans = starts, right.pattern.indptr[1:].index_select(0, left.columns)
    kernels.launch(
        kernels.sparse_product,
        left.pattern.indptr,
        left.values,
        *spans,
        right.columns,
        right.values,
        out,
    )
    return out


def power(degrees: Tensor, exponent: float) -> Tensor:
    """degrees ** exponent, where any power of zero is zero."""
    return torch.where(degrees > 0, degrees.float() ** exponent, 0)
