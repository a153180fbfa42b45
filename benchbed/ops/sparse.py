"""A sparse matrix on a device, with a fast and differentiable product."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy.sparse import block_array, csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag

from benchbed.ops import device as devices
from benchbed.ops.pairs import pair_dots
from benchbed.ops.pattern import Pattern

_LONG_ROW = 64
_STRIP_WIDTH = 64
# An entry of a sparse result costs about as much as passing over this many cells of a dense block.
CELLS_PER_ENTRY = 30


@dataclass(frozen=True, eq=False)
class Sparse:
    """A CSR matrix with sorted rows. Its `values` may be learned: every method passes gradients."""

    pattern: Pattern
    values: Tensor
    symmetric: bool = False

    def __post_init__(self) -> None:
        if self.values.shape != self.columns.shape:
            shape = tuple(self.values.shape)
            raise ValueError(f"{len(self.columns)} entries cannot take values of {shape}")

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
        """From rows × k lists of columns and values. Column -1 is padding, and repeats add up."""
        if columns.shape != values.shape:
            raise ValueError(f"columns of {tuple(columns.shape)} need values of the same shape")
        if columns.numel() and (columns.min() < -1 or columns.max() >= width):
            raise IndexError(f"columns must lie from -1 to {width - 1}")
        present, shape = columns >= 0, (len(columns), width)
        places = present.flatten().nonzero()[:, 0]
        columns, values = (side.flatten().index_select(0, places) for side in (columns, values))
        listed = Pattern(_starts(present.sum(1)), columns.int(), shape)
        # Transposing sorts, in linear time.
        flipped, there = listed.transposed
        pattern, back = flipped.transposed
        if ((pattern.indices.diff() == 0) & (pattern.rows.diff() == 0)).any():
            return _from_entries(listed.rows, columns, values, shape)
        return cls(pattern, values.index_select(0, there.index_select(0, back)))

    @classmethod
    def from_arrays(cls, starts: Tensor, columns: Tensor, values: Tensor, width: int) -> Sparse:
        """The reverse of `arrays`."""
        return cls(Pattern(starts, columns, (len(starts) - 1, width)), values)

    def arrays(self) -> tuple[Tensor, Tensor, Tensor]:
        """Where the rows start, the columns and the values: tensors that a state can hold."""
        return self.pattern.indptr, self.columns, self.values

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
        return self if self.symmetric and self._edition() == 0 else self._rearranged("transposed")

    def with_values(self, values: Tensor) -> Sparse:
        """The same pattern with other values."""
        return Sparse(self.pattern, values)

    def scaled(self, rows: Tensor | None = None, columns: Tensor | None = None) -> Sparse:
        """diag(rows) · self · diag(columns)."""
        values = self.values
        for factors, size, axis in zip(
            (rows, columns), self.shape, ("rows", "columns"), strict=True
        ):
            if factors is None:
                continue
            if factors.shape != (size,):
                raise ValueError(f"{size} {axis} cannot take factors of {tuple(factors.shape)}")
            values = values * factors.index_select(0, getattr(self, axis))
        return self.with_values(values)

    def row_sums(self) -> Tensor:
        ones = self.values.new_ones(self.shape[1], 1)
        return (self @ ones if devices.needs_gradient(self.values) else _bags(self, ones))[:, 0]

    def __getitem__(self, rows: Tensor) -> Sparse:
        """The given rows, in the given order."""
        indptr, positions = self._spans(rows)
        shape = len(indptr) - 1, self.shape[1]
        pattern = Pattern(indptr, self.columns.index_select(0, positions), shape)
        return Sparse(pattern, self.values.index_select(0, positions))

    def _spans(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Where each of these rows starts in a list of their entries, and those entries' places."""
        degrees = self.degrees[rows]
        if degrees.ndim != 1:
            raise IndexError("a Sparse is indexed by a list of rows, in one dimension")
        indptr = _starts(degrees)
        positions = torch.repeat_interleave(self.pattern.indptr[:-1][rows] - indptr[:-1], degrees)
        positions += torch.arange(len(positions), dtype=torch.int32, device=self.device)
        return indptr, positions

    def split(self, size: int) -> Iterator[Sparse]:
        """Consecutive blocks of `size` rows. Their bounds are read from the device at once."""
        indptr = self.pattern.indptr
        bounds = [*indptr[:-1:size].tolist(), len(self.values)]
        for block, (start, stop) in enumerate(pairwise(bounds)):
            starts = indptr[block * size : (block + 1) * size + 1] - start
            pattern = Pattern(starts, self.columns[start:stop], (len(starts) - 1, self.shape[1]))
            yield Sparse(pattern, self.values[start:stop])

    def stacked(self, below: Sparse) -> Sparse:
        """These rows, and then those of a matrix of the same width."""
        if self.shape[1] != below.shape[1]:
            raise ValueError(f"cannot stack {self.shape} on {below.shape}")
        indptr = _starts(torch.cat([self.degrees, below.degrees]))
        shape = len(indptr) - 1, self.shape[1]
        pattern = Pattern(indptr, torch.cat([self.columns, below.columns]), shape)
        return Sparse(pattern, torch.cat([self.values, below.values]))

    def dense(self) -> Tensor:
        return self.values.new_zeros(self.shape).index_put_((self.rows, self.columns), self.values)

    def __matmul__(self, other: Tensor | Sparse) -> Tensor:
        """The product as a dense tensor, so take a block of rows first where that is large."""
        if len(other.shape) not in (1, 2) or self.shape[1] != other.shape[0]:
            raise ValueError(f"cannot multiply {self.shape} by {tuple(other.shape)}")
        if isinstance(other, Sparse):
            return _SparseProduct.apply(self.values, other.values, self, other)
        if other.ndim == 1:
            return (self @ other[:, None])[:, 0]
        return _Product.apply(self.values, other, self)

    def compact_product(self, other: Sparse) -> Sparse | Tensor:
        """`self @ other`, as a `Sparse` where nearly all of it is zero."""
        cells = self.shape[0] * other.shape[1]
        fits = self.shape[1] == other.shape[0]
        if not fits or other.degrees.index_select(0, self.columns).sum() * CELLS_PER_ENTRY >= cells:
            return self @ other
        if devices.has_kernels(self.values) and not devices.needs_gradient(
            self.values, other.values
        ):
            # Transposing twice sorts the rows.
            product = (self._scipy() @ other._scipy()).tocsc().tocsr()
            starts, columns = (torch.from_numpy(a).int() for a in (product.indptr, product.indices))
            return Sparse.from_arrays(
                starts, columns, torch.from_numpy(product.data), other.shape[1]
            )
        own, others = _terms(self, other, slice(0, len(self.values)))
        values, shape = self.values[own] * other.values[others], (self.shape[0], other.shape[1])
        return _from_entries(self.rows[own], other.columns[others], values, shape)

    def _scipy(self) -> csr_array:
        return csr_array(tuple(a.detach().numpy() for a in self.arrays()[::-1]), shape=self.shape)

    def _edition(self) -> int | None:
        """How often the values have changed in place, or None if no copy of them may be kept."""
        values = self.values
        untracked = values.requires_grad or values.is_inference() or devices.needs_gradient(values)
        return None if untracked else values._version

    def _rearranged(self, how: str) -> Sparse:
        """One of the pattern's rearrangements, kept for as long as the values stay as they are."""
        edition, kept = self._edition(), vars(self).get(how)
        if edition is None or kept is None or kept[0] != edition:
            pattern, order = getattr(self.pattern, how)
            kept = edition, Sparse(pattern, self.values.index_select(0, order))
            if edition is not None:
                vars(self)[how] = kept
        return kept[1]


def _starts(degrees: Tensor) -> Tensor:
    return torch.nn.functional.pad(degrees.cumsum(0), (1, 0)).int()


def _from_entries(rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> Sparse:
    """From entries in any order, of which those in one cell add up."""
    cells, cell_of = (rows.long() * shape[1] + columns).unique(return_inverse=True)
    indptr = _starts((cells // shape[1]).bincount(minlength=shape[0]))
    sums = values.new_zeros(len(cells)).index_add(0, cell_of, values)
    return Sparse(Pattern(indptr, (cells % shape[1]).int(), shape), sums)


def _terms(left: Sparse, right: Sparse, entries: slice) -> tuple[Tensor, Tensor]:
    """The places in left and in right of each pair that meets in left @ right, for some entries."""
    indptr, others = right._spans(left.columns[entries])
    return torch.repeat_interleave(indptr.diff()) + entries.start, others


class _Product(torch.autograd.Function):
    """Both gradients come from differentiable ops that gather no rows of the dense side."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, dense: Tensor, matrix: Sparse) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(values, dense if ctx.needs_input_grad[0] else None)
        return _times_dense(matrix, dense.detach())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        matrix, dense, to_values = ctx.matrix, ctx.saved_tensors[1], None
        if ctx.needs_input_grad[0]:
            to_values = pair_dots(grad, dense, matrix.rows, matrix.columns[:, None])[:, 0]
        return to_values, matrix.T @ grad if ctx.needs_input_grad[1] else None, None


class _SparseProduct(torch.autograd.Function):
    """The gradients visit the product's terms, a block at a time."""

    @staticmethod
    def forward(ctx: Any, of_left: Tensor, of_right: Tensor, left: Sparse, right: Sparse) -> Tensor:
        ctx.sides = left, right
        ctx.save_for_backward(of_left, of_right)
        return _times_sparse(left, right)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (left, right), values = ctx.sides, [side.to(grad.dtype) for side in ctx.saved_tensors]
        sums = torch.zeros_like(values[0]), torch.zeros_like(values[1])
        longest = int(right.degrees.max()) if len(right.values) else 0
        for entries in devices.blocks(len(left.values), longest, left.device):
            places = _terms(left, right, entries)
            cells = grad[left.rows[places[0]], right.columns[places[1]]]
            for side, other in ((0, 1), (1, 0)):
                if ctx.needs_input_grad[side]:
                    sums[side].index_add_(0, places[side], cells * values[other][places[other]])
        return *sums, None, None


def _times_dense(matrix: Sparse, dense: Tensor) -> Tensor:
    rows, entries = matrix.shape[0], len(matrix.values)
    if not devices.has_kernels(dense):
        return _bags(matrix, dense)
    if dense.shape[1] > 2 * _STRIP_WIDTH and entries > 8 * len(dense):
        # Each dense row is read many times, so strips that stay in cache save a quarter.
        return torch.cat([_times_dense(matrix, strip) for strip in dense.split(_STRIP_WIDTH, 1)], 1)
    if entries > _LONG_ROW * max(rows, len(dense)):
        halves = _bags(matrix._rearranged("halved"), dense)
        return halves[:rows] + halves[rows:]
    return _bags(matrix, dense)


def _bags(matrix: Sparse, dense: Tensor) -> Tensor:
    # Three times as fast as torch's CSR layout on a CPU, and every device has it.
    return embedding_bag(
        matrix.columns,
        dense.contiguous(),
        matrix.pattern.indptr,
        mode="sum",
        per_sample_weights=matrix.values.detach().to(dense.dtype).contiguous(),
        include_last_offset=True,
    )


def _times_sparse(left: Sparse, right: Sparse) -> Tensor:
    if not devices.has_kernels(left.values):
        step = max(1, devices.block_cells(left.device) // left.shape[1])
        flipped, dtype = right.T, torch.result_type(left.values, right.values)
        parts = [_bags(flipped, rows.dense().T.to(dtype)).T for rows in left.split(step)]
        return torch.cat(parts) if parts else left.values.new_empty(0, right.shape[1], dtype=dtype)
    return accumulate_rows(left, right, right.pattern.indptr.index_select(0, left.columns))


def accumulate_rows(left: Sparse, right: Sparse, starts: Tensor) -> Tensor:
    """left @ right on the CPU, where each entry of left meets its row of right from `starts` on."""
    dtype = torch.result_type(left.values, right.values)
    out = left.values.new_empty(left.shape[0], right.shape[1], dtype=dtype)
    spans = starts, right.pattern.indptr[1:].index_select(0, left.columns)
    devices.launch(
        "sparse_product",
        left.pattern.indptr,
        left.values,
        *spans,
        right.columns,
        right.values,
        out,
    )
    return out


def power(degrees: Tensor, exponent: float | Tensor) -> Tensor:
    """degrees ** exponent, where any power of zero is zero, and so is its gradient."""
    present, bases = degrees > 0, degrees if degrees.requires_grad else degrees.float()
    return torch.where(present, torch.where(present, bases, 1) ** exponent, 0)


def normalized_adjacency(
    matrix: csr_array, device: torch.device, links: csr_array | None = None
) -> Sparse:
    """D^-½ [[links, R], [Rᵀ, 0]] D^-½, over the users and then the items; D holds the row sums."""
    graph = block_array([[links, matrix], [matrix.T.tocsr(), None]], format="csr")
    sums = graph.sum(axis=1).astype(np.float32)
    scale = np.where(sums > 0, sums, 1) ** -0.5
    graph.data = graph.data * np.repeat(scale, np.diff(graph.indptr)) * scale[graph.indices]
    return Sparse.from_scipy(graph, device, symmetric=True)
