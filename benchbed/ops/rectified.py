"""A dense layer and its ReLU as one op."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from benchbed.ops import device as devices

# OpenBLAS keeps a product of up to this many terms on the thread that asks for it.
_TILE_TERMS = 1 << 18
_SHORTEST_TILE, _LONGEST_TILE = 8, 128
_FEWEST_ROWS = 1024
_SHARE_ROWS = 1024


def rectified(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """ReLU(x · weightᵀ + bias). A CPU takes narrow layers in tiles, which stay in its cache."""
    # In two dimensions, the in-place ReLU is not on a view, which autograd would copy.
    rows = x.reshape(-1, x.shape[-1])
    tile = min(_TILE_TERMS // weight.numel(), _LONGEST_TILE)
    plain = x.dtype == weight.dtype == bias.dtype == torch.float32
    fits = rows.shape[1:] + bias.shape == weight.shape[::-1]
    if (
        devices.has_kernels(x)
        and plain
        and fits
        and len(rows) >= _FEWEST_ROWS
        and tile >= _SHORTEST_TILE
    ):
        out = _Rectified.apply(rows, weight, bias, tile)
    else:
        out = linear(rows, weight, bias).relu_()
    return out.view(*x.shape[:-1], len(weight))


class _Rectified(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, tile: int) -> Tensor:
        from benchbed.ops import kernels

        out, ctx.tile = x.new_empty(len(x), len(weight)), tile
        kernels.launch(kernels.rectified, x, weight.T, bias, tile, out)
        ctx.save_for_backward(x, weight, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        from benchbed.ops import kernels

        x, weight, out = ctx.saved_tensors
        if torch.is_grad_enabled():  # The gradient will itself be differentiated.
            passed = grad * (out > 0)
            return passed @ weight, passed.T @ x, passed.sum(0), None
        shares = 2 * min(len(x) // (2 * _SHARE_ROWS) + 1, 32)
        to_x = x.new_empty(x.shape)
        to_weight, to_bias = x.new_zeros(shares, *weight.shape), x.new_zeros(shares, len(weight))
        kernels.launch(
            kernels.rectified_backward, x, weight, out, grad, ctx.tile, to_x, to_weight, to_bias
        )
        return to_x, to_weight.sum(0), to_bias.sum(0), None
