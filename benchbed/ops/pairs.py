"""Scores and penalties of a batch's rows, without gathering the rows themselves."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding

from benchbed.ops import device as devices
from benchbed.ops.sparse import Sparse


def pair_scores(table: Tensor, n_users: int, users: Tensor, items: Tensor) -> Tensor:
    """Dot products of `users` (B) with their `items` (B × c), in a table of users then items."""
    if devices.has_kernels(table):
        return _PairScores.apply(table, n_users, users, items, None)[0]
    return pair_dots(table[:n_users], table[n_users:], users, items)


def penalised_scores(
    vectors: Tensor, n_users: int, users: Tensor, items: Tensor, table: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """The `pair_scores` of `vectors`, and the `weighted_squares` of the `table` behind them."""
    if vectors is table and devices.has_kernels(table):
        return _PairScores.apply(table, n_users, users, items, weights)
    return pair_scores(vectors, n_users, users, items), weighted_squares(table, weights)


def pair_dots(left: Tensor, right: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """left[rows[b]] · right[columns[b, c]]."""
    differentiate = torch.is_grad_enabled() and (left.requires_grad or right.requires_grad)
    if differentiate or not devices.has_kernels(left):
        return (embedding(rows, left)[:, None] * embedding(columns, right)).sum(-1)
    from benchbed.ops import kernels

    for index, table in ((rows, left), (columns, right)):
        low, high = index.aminmax()
        if low < 0 or high >= len(table):
            raise IndexError(f"indices {low} to {high} do not fit a table of {len(table)} rows")
    out = left.new_empty(columns.shape)
    kernels.launch(kernels.pair_dots, left, right, rows.long(), columns.long(), out)
    return out


class _PairScores(torch.autograd.Function):
    """With `weights`, also the table's `weighted_squares`: the two then share one gradient."""

    @staticmethod
    def forward(
        ctx: Any, table: Tensor, n_users: int, users: Tensor, items: Tensor, weights: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        ctx.n_users = n_users
        ctx.save_for_backward(table, users, items, weights)
        scores = pair_dots(table[:n_users], table[n_users:], users, items)
        return scores, None if weights is None else _half_squares(table, weights)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None, None, None]:
        from benchbed.ops import kernels

        table, users, items, weights = ctx.saved_tensors
        if weights is None:
            out = table.new_zeros(table.shape)
        else:
            out = _half_squares_gradient(table, weights, grads[1]).contiguous()
        cut = ctx.n_users
        inputs = table[:cut], table[cut:], users.long(), items.long(), grads[0]
        kernels.launch(kernels.pair_dots_backward, *inputs, out[:cut], out[cut:])
        return out, None, None, None, None


def row_counts(size: int, *weighted_rows: tuple[Tensor, float]) -> Tensor:
    """How often each of `size` rows occurs, each occurrence adding its group's weight."""
    counts = torch.zeros(size, device=weighted_rows[0][0].device)
    for rows, weight in weighted_rows:
        counts.scatter_add_(0, rows.flatten(), counts.new_full((1,), weight).expand(rows.numel()))
    return counts


def weighted_squares(table: Tensor, weights: Tensor) -> Tensor:
    """½ Σ weights[r] ‖table[r]‖²."""
    return _WeightedSquares.apply(table, weights)


class _WeightedSquares(torch.autograd.Function):
    """One pass over the table each way, where autograd would make five."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(table, weights)
        return _half_squares(table, weights)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        table, weights = ctx.saved_tensors
        return _half_squares_gradient(table, weights, grad), None


def _half_squares(table: Tensor, weights: Tensor) -> Tensor:
    if not devices.has_kernels(table):
        return (torch.linalg.vector_norm(table, dim=1).square_() * weights).sum() / 2
    from benchbed.ops import kernels

    squares = table.new_empty(len(table))
    kernels.launch(kernels.row_squares, table, weights, squares)
    return (squares * weights).sum() / 2


def _half_squares_gradient(table: Tensor, weights: Tensor, grad: Tensor) -> Tensor:
    return table * (grad * weights)[:, None]


def observed_product(matrix: Sparse, left: Tensor, right: Tensor) -> Tensor:
    """Row u gets Σ (left[u] · right[i]) right[i], over its entries i. There is no gradient."""
    if devices.has_kernels(left):
        from benchbed.ops import kernels

        out = left.new_empty(left.shape)
        kernels.launch(
            kernels.observed_product, matrix.pattern.indptr, matrix.columns, left, right, out
        )
        return out
    parts = devices.blocks(len(matrix.columns), left.shape[1], left.device)
    dots = [pair_dots(left, right, matrix.rows[part], matrix.columns[part, None]) for part in parts]
    return matrix.with_values(torch.cat(dots)[:, 0]) @ right
