"""Losses that compare each row of a batch with a whole group of others.

Their logits are far larger than their inputs, so a block of groups is finished, gradient and all,
before the next is begun. Memory then does not grow with the batch.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from benchbed.ops import device as devices
from benchbed.ops.layers import lookup, unit_rows

_SHARED_BY = 512
_LEFT_OUT = -1e9
_BLOCK_SHARE = 0.25


def shared_negatives_loss(
    left: Tensor, right: Tensor, rows: Tensor, columns: Tensor, negatives: int
) -> Tensor:
    """The mean cross-entropy of left[rows[b]] · right[columns[b]] among itself and `negatives`
    uniform rows of `right`. Up to 512 pairs share a draw, and no drawn row is masked."""
    groups = math.ceil(len(rows) / _SHARED_BY)
    spare = -len(rows) % groups
    real = (torch.arange(len(rows) + spare, device=rows.device) < len(rows)).view(groups, -1)
    rows, columns = (pad(index, (0, spare)).view(groups, -1) for index in (rows, columns))
    drawn = torch.randint(len(right), (groups, negatives), device=rows.device)

    def of_groups(own: Tensor, others: Tensor, real: Tensor) -> Tensor:
        positives, shared = others.split([own.shape[1], negatives], 1)
        margins = _log_sum_exp(own, shared) - torch.linalg.vecdot(own, positives)
        return (torch.nn.functional.softplus(margins) * real).sum()

    sides = lookup(left, rows), lookup(right, torch.cat([columns, drawn], 1))
    total = _Summed.apply(of_groups, rows.shape[1] * negatives, *sides, real)
    return total / (real.numel() - spare)


def info_nce(one: Tensor, other: Tensor, rows: Tensor, temperature: float) -> Tensor:
    """The mean cross-entropy of a row's cosine between two views, among its cosines with the
    other view of the distinct rows of its group. `rows` is groups × size."""
    rows = rows.sort(1).values
    # Repeats are masked, since dropping them would stall a GPU.
    first = rows.diff(dim=1, prepend=rows[:, :1] - 1) != 0

    def of_groups(one: Tensor, other: Tensor, first: Tensor) -> Tensor:
        one, other = unit_rows(one) / temperature, unit_rows(other)
        losses = _log_sum_exp(one, other, ~first[:, None]) - torch.linalg.vecdot(one, other)
        return ((losses * first).sum(1) / first.sum(1)).sum()

    views = lookup(one, rows), lookup(other, rows)
    return _Summed.apply(of_groups, rows.shape[1] ** 2, *views, first) / len(rows)


def uniformity(points: Tensor) -> Tensor:
    """The mean over groups × size unit vectors of log mean exp(−2‖x − y‖²), in a group's pairs."""
    groups, size = points.shape[:2]
    if size < 2:
        return points.sum() * 0
    itself = torch.eye(size, dtype=torch.bool, device=points.device)

    def of_groups(points: Tensor) -> Tensor:
        return _log_sum_exp(4 * points, points, itself).logsumexp(1).sum()

    return _Summed.apply(of_groups, size**2, points) / groups - 4 - math.log(size * (size - 1))


def in_groups(rows: Tensor, size: int, most: int | None = None) -> Tensor:
    """groups × size, from the first rows. Those left over are dropped, unless they are all."""
    size = min(size, len(rows))
    groups = min(len(rows) // size, most or len(rows))
    return rows[: groups * size].unflatten(0, (groups, size))


def _log_sum_exp(left: Tensor, right: Tensor, left_out: Tensor | None = None) -> Tensor:
    return _LogSumExp.apply(left, right, left_out)


def _logits(left: Tensor, right: Tensor, left_out: Tensor | None) -> Tensor:
    logits = left @ right.mT
    return logits if left_out is None else logits.add_(left_out * _LEFT_OUT)


class _LogSumExp(torch.autograd.Function):
    """Of each row of left @ rightᵀ. It keeps one copy of the logits, where autograd makes four."""

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, left_out: Tensor | None) -> Tensor:
        logits = _logits(left, right, left_out)
        top = logits.amax(-1, keepdim=True)
        weights = logits.sub_(top).exp_()
        sums = weights.sum(-1, keepdim=True)
        ctx.save_for_backward(left, right, left_out, weights, sums)
        return (sums.log() + top)[..., 0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        left, right, left_out, weights, sums = ctx.saved_tensors
        if torch.is_grad_enabled():  # The gradient will itself be differentiated.
            weights, sums = _logits(left, right, left_out).softmax(-1), 1
        scale = grad[..., None] / sums
        return (weights @ right) * scale, weights.mT @ (left * scale), None


class _Summed(torch.autograd.Function):
    """The sum of `loss` over blocks of groups, each of which has `cells` logits."""

    @staticmethod
    def forward(ctx: Any, loss: Callable[..., Tensor], cells: int, *inputs: Tensor) -> Tensor:
        learned = [at for at, needed in enumerate(ctx.needs_input_grad[2:]) if needed]
        ctx.loss = loss
        ctx.save_for_backward(*inputs)
        ctx.grads = {at: torch.empty_like(inputs[at]) for at in learned}
        total = inputs[0].new_zeros(())
        for part in devices.blocks(len(inputs[0]), cells, total.device, _BLOCK_SHARE):
            block = [x[part].detach().requires_grad_(at in learned) for at, x in enumerate(inputs)]
            with torch.enable_grad():
                value = loss(*block)
            total += value
            grads = torch.autograd.grad(value, [block[at] for at in learned]) if learned else ()
            for at, grad in zip(learned, grads, strict=True):
                ctx.grads[at][part] = grad
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs, grads = ctx.saved_tensors, ctx.grads
        if torch.is_grad_enabled():  # The gradient will itself be differentiated.
            learned = [inputs[at] for at in grads]
            again = torch.autograd.grad(ctx.loss(*inputs), learned, create_graph=True)
            grads = dict(zip(grads, again, strict=True))
        return None, None, *(grads[at] * grad if at in grads else None for at in range(len(inputs)))
