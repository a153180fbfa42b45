"""Training batches, drawn on the device as whole tensors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import pad

from benchbed.errors import Unfit
from benchbed.ops import device as devices
from benchbed.ops.sparse import Sparse

_PAIRS_DRAWN_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Batch:
    users: Tensor
    """B."""
    items: Tensor
    """B × (1 + negatives): each user's positive, then the negatives."""


class Unseen:
    """Indexes the items that a user lacks, so that negatives need no rejection loop."""

    def __init__(self, matrix: Sparse) -> None:
        self.matrix, self._size = matrix, matrix.shape[1]
        self.counts = matrix.shape[1] - matrix.degrees.long()
        positions = torch.arange(len(matrix.columns), dtype=torch.int32, device=matrix.device)
        # How many unseen items come before each seen one.
        self._gaps = matrix.columns - positions + matrix.pattern.indptr.index_select(0, matrix.rows)

    def nth(self, users: Tensor, ranks: Tensor) -> Tensor:
        """The ranks[b, c]-th unseen item of users[b], counting from 0."""
        indptr = self.matrix.pattern.indptr
        if not devices.has_kernels(ranks):
            keys = users[:, None] * self._size + ranks
            return ranks + torch.searchsorted(self._keys, keys, right=True) - indptr[users, None]
        items = ranks.clone(memory_format=torch.contiguous_format)
        devices.launch("nth_unseen", indptr, self._gaps, users, items)
        return items

    @cached_property
    def _keys(self) -> Tensor:
        return self.matrix.rows.long() * self._size + self._gaps


class _RepeatedUnseen(Unseen):
    """As if item i stood in the catalogue copies[i] times in a row."""

    def __init__(self, matrix: Sparse, copies: Tensor) -> None:
        self.matrix, self._item_of = matrix, torch.repeat_interleave(copies)
        self._size = len(self._item_of)
        # For each entry, and then for each row, the copies of all the entries before it.
        self._seen = pad(copies[matrix.columns].cumsum(0), (1, 0))
        self._seen_by_row = self._seen[matrix.pattern.indptr]
        self.counts = self._size - self._seen_by_row.diff()
        seen_in_row = self._seen[:-1] - self._seen_by_row[matrix.rows]
        self._gaps = ((copies.cumsum(0) - copies)[matrix.columns] - seen_in_row).int()

    def nth(self, users: Tensor, ranks: Tensor) -> Tensor:
        entries = super().nth(users, ranks) - ranks + self.matrix.pattern.indptr[users, None]
        return self._item_of.take(ranks + self._seen.take(entries) - self._seen_by_row[users, None])


class Sampler:
    """Positives with negatives, drawn uniformly or in proportion to the items' whole `shares`.

    A user who has every item is skipped.
    """

    def __init__(self, matrix: Sparse, shares: Tensor | None = None) -> None:
        self.matrix = matrix
        self.unseen = Unseen(matrix) if shares is None else _RepeatedUnseen(matrix, shares)
        usable = (self.unseen.counts > 0) & (matrix.degrees > 0)
        self.users = usable.nonzero()[:, 0]
        self.pairs = usable[matrix.rows].nonzero()[:, 0]
        if not len(self.pairs):
            raise Unfit("Every user has every item, so there are no negatives to train on.")

    def epoch(
        self, batch_size: int, negatives: int, sampling: Literal["edge", "user"] = "edge"
    ) -> Iterator[Batch]:
        """As many positives as there are pairs: each once, or drawn through a uniform user."""
        matrix, total = self.matrix, len(self.pairs)
        order = self.pairs
        if sampling == "edge":
            order = order[torch.randperm(total, device=matrix.device)]
        for pairs in order.split(batch_size * max(1, _PAIRS_DRAWN_AT_ONCE // batch_size)):
            if sampling == "user":
                users = self.users[torch.randint_like(pairs, len(self.users))]
                pairs = matrix.pattern.indptr[users] + draw_below(matrix.degrees[users], 1)[:, 0]
            else:
                users = matrix.rows[pairs].long()
            drawn = self.unseen.nth(users, draw_below(self.unseen.counts[users], negatives))
            items = torch.cat([matrix.columns[pairs, None], drawn], 1)
            yield from map(Batch, users.split(batch_size), items.split(batch_size), strict=True)


def draw_below(limits: Tensor, count: int) -> Tensor:
    """len(limits) × count uniform integers, row b's below limits[b]."""
    bits = torch.empty(len(limits), count, dtype=torch.int32, device=limits.device).random_()
    return (bits * limits[:, None].long()).bitwise_right_shift_(31)


def row_batches(matrix: Sparse, rows: Tensor, batch_size: int) -> Iterator[Sparse]:
    """The given rows in a random order, a batch at a time."""
    return matrix[rows[torch.randperm(len(rows), device=rows.device)]].split(batch_size)
