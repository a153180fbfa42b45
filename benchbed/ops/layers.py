"""Pieces of neural models."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from benchbed.ops import device as devices
from benchbed.ops.pairs import pair_dots
from benchbed.ops.tiled import mlp_scores, rectified

_MANY_ROWS = 2048
_SHORTEST_ROW = 1e-12

type Part = Tensor | tuple[Tensor, Tensor]


def table(rows: int, width: int, device: torch.device, std: float = 0.01) -> nn.Parameter:
    """An embedding table drawn from N(0, std)."""
    return nn.Parameter(torch.randn(rows, width, device=device) * std)


def lookup(table: Tensor, index: Tensor) -> Tensor:
    """table[index], with a gradient that is faster than indexing's or nn.Embedding's."""
    flat, learned = index.flatten(), table.requires_grad and table.dtype == torch.float32
    if learned and devices.has_kernels(table) and table.ndim == 2 and len(flat) >= _MANY_ROWS:
        return _Rows.apply(table, flat).view(*index.shape, table.shape[1])
    return table.index_select(0, flat).view(index.shape + table.shape[1:])


class _Rows(torch.autograd.Function):
    """torch sorts the index before it adds up the gradient. A kernel is 1.4 times as fast."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor) -> Tensor:
        ctx.shape = table.shape
        ctx.save_for_backward(index)
        return table.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (index,) = ctx.saved_tensors
        if torch.is_grad_enabled():  # The gradient will itself be differentiated.
            return grad.new_zeros(ctx.shape).index_add(0, index, grad), None
        out = grad.new_empty(ctx.shape)
        devices.launch("add_rows", index.long(), grad, out)
        return out, None


def distinct(index: Tensor) -> tuple[Tensor, Tensor]:
    """Values and places, with values[places] == index. A GPU would stall to drop the repeats."""
    if not devices.has_kernels(index):
        return index.flatten(), torch.arange(index.numel(), device=index.device).view(index.shape)
    values, places = index.unique(return_inverse=True)
    return values, places


def once_each(rows_of: Callable[[Tensor], Tensor], index: Tensor) -> Tensor:
    """rows_of(index), computed once for each distinct value where that pays."""
    if not devices.has_kernels(index):
        return rows_of(index)
    values, places = distinct(index)
    return lookup(rows_of(values), places)


def once_each_column(columns_of: Callable[[Tensor], Tensor], index: Tensor, size: int) -> Tensor:
    """columns_of(index), B × c × …, for values below `size`. A long shared row takes each once."""
    if len(index) > 1 or size >= index.shape[1]:
        return columns_of(index)
    return columns_of(torch.arange(size, device=index.device)[None]).index_select(1, index[0])


def concat_scores(
    users: Sequence[Part], items: Part, layers: Sequence[Any], head: Tensor
) -> Tensor:
    """head · MLP([a user's parts ; an item's part]), where a part (table, index) is table[index].

    The first layer is a sum of one term for each part, so no term is repeated for each pair.
    """

    def term(part: Part, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if isinstance(part, Tensor):
            return linear(part, weight, bias)
        return project(*part, weight, bias)

    first, *rest = layers
    widths = [(part if isinstance(part, Tensor) else part[0]).shape[-1] for part in (*users, items)]
    *for_others, for_last, for_items = first.weight.split(widths, 1)
    of_users = sum(
        map(term, users, for_others, strict=False), term(users[-1], for_last, first.bias)
    )
    return mlp_scores(of_users, term(items, for_items), "sum", rest, head)


def project(table: Tensor, index: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """table[index] · weightᵀ + bias. It multiplies the table or the batch, whichever is smaller."""
    if len(table) <= index.numel():
        return lookup(linear(table, weight, bias), index)
    return linear(lookup(table, index), weight, bias)


def dots(vectors: Tensor, table: Tensor, index: Tensor) -> Tensor:
    """vectors[b] · table[index[b, c]]. An index of one row serves every vector."""
    if index.ndim == 2 and len(index) == 1:
        return vectors @ lookup(table, index[0]).T
    rows = torch.arange(len(vectors), device=vectors.device)
    return pair_dots(vectors, table, rows, index)


def products(vectors: Tensor, table: Tensor, index: Tensor) -> Tensor:
    """vectors[b] ⊙ table[index[b, c]]. An index of one row serves every vector."""
    if index.ndim != 2:
        raise ValueError(f"{len(vectors)} vectors do not fit an index of {tuple(index.shape)}")
    fits = table.ndim == 2 and vectors.shape == (len(index), table.shape[1])
    plain = vectors.dtype == table.dtype == torch.float32 and devices.has_kernels(table)
    # The kernel keeps a second gradient of the whole table.
    if fits and plain and index.numel() >= max(len(table), _MANY_ROWS):
        return _Products.apply(vectors, table, index)
    return vectors[:, None] * lookup(table, index)


class _Products(torch.autograd.Function):
    """One kernel gives both gradients, which is 1.4 times as fast as autograd."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, table: Tensor, index: Tensor) -> Tensor:
        ctx.save_for_backward(vectors, table, index)
        out = table.new_empty(*index.shape, table.shape[1])
        torch.index_select(table, 0, index.flatten(), out=out.flatten(0, 1))
        return out.mul_(vectors[:, None])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        vectors, table, index = ctx.saved_tensors
        if torch.is_grad_enabled():  # The gradient will itself be differentiated.
            terms = (grad * vectors[:, None]).flatten(0, 1)
            to_table = torch.zeros_like(table).index_add(0, index.flatten(), terms)
            return (grad * lookup(table, index)).sum(1), to_table, None
        outputs = vectors.new_empty(vectors.shape), table.new_empty(2, *table.shape)
        devices.launch("pair_products_backward", vectors, table, index.long(), grad, *outputs)
        return outputs[0], outputs[1].sum(0), None


def dense(inputs: int, outputs: int, device: torch.device, bias: float = 0.0) -> nn.Linear:
    """A dense layer with Glorot-uniform weights, whose biases start at `bias`."""
    layer = nn.Linear(inputs, outputs, device=device)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.constant_(layer.bias, bias)
    return layer


class MLP(nn.Module):
    """Dense and ReLU layers through `sizes`, of which the first is the input's."""

    def __init__(self, sizes: Sequence[int], device: torch.device, bias: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(dense(a, b, device, bias) for a, b in pairwise(sizes))

    def forward(self, x: Tensor) -> Tensor:
        layer: Any
        for layer in self.layers:
            x = rectified(x, layer.weight, layer.bias)
        return x


def unit_rows(x: Tensor) -> Tensor:
    """Each row over its length, as `normalize` gives, but 2.6 times as fast to train through."""
    return _UnitRows.apply(x)


def _normalized(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    lengths = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
    scale = lengths.clamp(min=_SHORTEST_ROW).reciprocal()
    return x * scale, scale, lengths >= _SHORTEST_ROW


class _UnitRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        parts = _normalized(x)
        ctx.save_for_backward(x, *parts)
        return parts[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        x, *parts = ctx.saved_tensors
        # A gradient that will itself be differentiated must know how the scale follows x.
        out, scale, long_enough = _normalized(x) if torch.is_grad_enabled() else parts
        along = torch.linalg.vecdot(grad, out)[..., None] * long_enough
        return torch.addcmul(grad, out, along, value=-1).mul_(scale)


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """Inverted dropout. Four decisions from each random word make it 3 times as fast."""
    if torch.is_tensor(rate) or not 0 <= rate < 1:
        raise ValueError(f"a dropout rate is a plain number from 0 to under 1, not {rate}")
    if not training or rate == 0:
        return x
    words = torch.empty(x.numel() // 4 + 1, dtype=torch.int64, device=x.device)
    draws = words.random_(-(2**63), None).view(torch.int16)[: x.numel()].view(x.shape)
    kept = (draws >= min(round(rate * 2**16) - 2**15, 2**15 - 1)).view(torch.uint8)
    return x * kept.to(x.dtype).div_(1 - rate)
