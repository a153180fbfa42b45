"""Narrow dense products, which a CPU takes faster in tiles that stay in its cache."""

from collections.abc import Iterable
from itertools import batched
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import leaky_relu_, linear

from benchbed.ops import device as devices

# OpenBLAS keeps a product of up to this many terms on the thread that asks for it.
_TILE_TERMS = 1 << 18
_SHORTEST_TILE, _LONGEST_TILE = 8, 128
_FEWEST_ROWS = 1024
_SHARE_ROWS = 1024
_TILE_COLUMNS = 64


def all_dots(left: Tensor, right: Tensor) -> Tensor:
    """left · rightᵀ."""
    plain = all(
        side.ndim == 2 and side.dtype == torch.float32 and side.layout == torch.strided
        for side in (left, right)
    )
    if not (plain and devices.has_kernels(left)) or _followed(left, right):
        return left @ right.T
    tile = _TILE_TERMS // max(_TILE_COLUMNS * left.shape[1], 1)
    if min(len(left), 2 * tile) < _SHORTEST_TILE or left.shape[1] != right.shape[1]:
        return left @ right.T
    out = left.new_empty(len(left), len(right))
    devices.launch("all_dots", left, right, min(tile, _LONGEST_TILE), _TILE_COLUMNS, out)
    return out


def rectified(x: Tensor, weight: Tensor, bias: Tensor, slope: float | Tensor = 0.0) -> Tensor:
    """ReLU(x · weightᵀ + bias), or LeakyReLU with a `slope`, which may be learned."""
    # The faster forms tell an input's sign from the output's.
    if isinstance(slope, Tensor) or slope < 0:
        out = linear(x, weight, bias)
        return torch.where(out > 0, out, out * slope)
    # In two dimensions, the in-place ReLU is not on a view, which autograd would copy.
    rows = x.reshape(-1, x.shape[-1])
    if len(rows) >= _FEWEST_ROWS and (tile := _tile(rows, [(weight, bias)])):
        out = _Rectified.apply(rows, weight, bias, float(slope), tile)
    else:
        out = linear(rows, weight, bias)
        out = leaky_relu_(out, slope) if slope else out.relu_()
    return out.view(*x.shape[:-1], len(weight))


def mlp_scores(
    users: Tensor,
    items: Tensor,
    join: Literal["product", "sum"],
    layers: Iterable[Any],
    head: Tensor,
) -> Tensor:
    """head · MLP(x), where x is users[b] ⊙ items[b, c], or the ReLU of their sum.

    `items` of one row serve every user. `layers` are dense ones, each followed by a ReLU.
    """
    if join not in ("product", "sum"):
        raise ValueError(f"join must be 'product' or 'sum', not {join!r}")
    pairs = [(layer.weight, layer.bias) for layer in layers]
    sizes = [users.shape[1], *(len(weight) for weight, _ in pairs)]

    parts = [part for pair in pairs for part in pair]
    fits = items.ndim == 3 and items.shape[2] == sizes[0] and head.shape == (sizes[-1],)
    tile = _tile(users, pairs) if fits and users.dtype == items.dtype == head.dtype else 0
    if tile and len(items) == len(users) > 1 and items.numel():
        return _MLPScores.apply(join, tile, users, items, head, *parts)
    if not fits or len(items) != 1 or _followed(users, items, head, *parts):
        return _mlp_in_torch(join, users, items, head, *parts)
    out = users.new_empty(len(users), items.shape[1])
    if tile:
        packed = torch.cat([head[:0], *(part.t().flatten() for part in parts)])
        inputs = users, items[0], join == "product", np.array(sizes), packed, head
        devices.launch("mlp_scores", *inputs, tile, out)
        return out
    for part in devices.blocks(len(users), items.shape[1] * max(sizes), users.device):
        out[part] = _mlp_in_torch(join, users[part], items, head, *parts)
    return out


def _mlp_in_torch(join: str, users: Tensor, items: Tensor, head: Tensor, *parts: Tensor) -> Tensor:
    x = users[:, None] * items if join == "product" else (users[:, None] + items).relu_()
    for weight, bias in batched(parts, 2, strict=True):
        x = rectified(x, weight, bias)
    return x @ head


def _followed(*tensors: Tensor) -> bool:
    """Whether this is training, or forward-mode autograd, which no_grad() does not stop."""
    return torch.is_grad_enabled() or devices.needs_gradient(*tensors)


def _tile(x: Tensor, layers: list[tuple[Tensor, Tensor]]) -> int:
    """How many rows a kernel takes through these layers at once, or 0 where torch should."""
    tile, width = _LONGEST_TILE, x.shape[1]
    for weight, bias in layers:
        if weight.shape != (len(bias), width) or not x.dtype == weight.dtype == bias.dtype:
            return 0
        tile, width = min(tile, _TILE_TERMS // max(weight.numel(), 1)), len(bias)
    return tile * (tile >= _SHORTEST_TILE and x.dtype == torch.float32 and devices.has_kernels(x))


def _shares(rows: int) -> int:
    """Among how many partial sums a kernel divides the rows. The threads must not decide it."""
    return 2 * min(rows // (2 * _SHARE_ROWS) + 1, 32)


class _MLPScores(torch.autograd.Function):
    """One kernel each way: on a small batch, torch's calls cost more than their arithmetic."""

    @staticmethod
    def forward(ctx: Any, join: str, tile: int, *inputs: Tensor) -> Tensor:
        users, items, head, *parts = inputs
        sizes = np.array([users.shape[1], *(bias.shape[0] for bias in parts[1::2])])
        out = users.new_empty(items.shape[:2])
        packed = np.concatenate([part.detach().numpy() for part in (*parts, head)], axis=None)
        states = np.empty(out.numel() * sizes.sum(), np.float32)
        ctx.join, ctx.shares = join, _shares(out.numel())
        ctx.mlp = join == "product", sizes, packed, tile, states
        devices.launch("mlp_pairs", users, items, ctx.mlp, ctx.shares, out)
        ctx.save_for_backward(*inputs)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        users, items, _, *parts = inputs = ctx.saved_tensors
        if torch.is_grad_enabled():  # The gradient will itself be differentiated.
            # Views keep apart the inputs that were computed from one another.
            views = [one.view_as(one).requires_grad_() for one in inputs]
            scores = _mlp_in_torch(ctx.join, *views)
            return None, None, *torch.autograd.grad(scores, views, grad, create_graph=True)
        to_sides = np.zeros(users.shape, np.float32), np.empty(items.shape, np.float32)
        sums = np.zeros((ctx.shares, len(ctx.mlp[2])), np.float32)
        devices.launch("mlp_pairs_backward", users, items, ctx.mlp, grad, *to_sides, sums)
        *flat, to_head = np.split(
            sums.sum(0), np.cumsum([part.numel() for part in parts], dtype=int)
        )
        to_parts = (own.reshape(part.shape) for own, part in zip(flat, parts, strict=True))
        return None, None, *map(torch.from_numpy, (*to_sides, to_head, *to_parts))


class _Rectified(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, slope: float, tile: int
    ) -> Tensor:
        out, ctx.options = x.new_empty(len(x), len(weight)), (slope, tile)
        devices.launch("rectified", x, weight.T, bias, slope, tile, out)
        ctx.save_for_backward(x, weight, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        x, weight, out = ctx.saved_tensors
        if torch.is_grad_enabled():  # The gradient will itself be differentiated.
            passed = torch.where(out > 0, grad, grad * ctx.options[0])
            return passed @ weight, passed.T @ x, passed.sum(0), None, None
        shares = _shares(len(x))
        to_x = x.new_empty(x.shape)
        to_weight, to_bias = x.new_zeros(shares, *weight.shape), x.new_zeros(shares, len(weight))
        devices.launch(
            "rectified_backward", x, weight, out, grad, *ctx.options, to_x, to_weight, to_bias
        )
        return to_x, to_weight.sum(0), to_bias.sum(0), None, None
