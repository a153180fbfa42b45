"""DeepICF (Xue et al., 2019): s = linear(MLP(v)) + b_i, with v = |H|^-α Σ_(j∈H) a_j (p_j ⊙ q_i).

H is the user's history without i. Plain, a_j = 1. With attention, α = 0 and
a_j = exp(t_j) / (Σ_H exp t)^β, where t_j = h · ReLU(W(p_j ⊙ q_i) + c). There is no batch norm.
"""

from collections.abc import Iterator

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from benchbed.api import (
    MLP,
    Batch,
    Histories,
    Model,
    Others,
    PointwiseModel,
    PointwiseParams,
    TrainSet,
    blocks,
    dense,
    lookup,
    mlp_scores,
    power,
    rectified,
    require_memory,
    search,
    setting,
    table,
    while_scoring,
)
from benchbed_plugins import citations


class Settings(PointwiseParams):
    hidden: tuple[PositiveInt, ...] = setting((64, 32, 16), "The MLP's layers.", min_length=1)
    initial_bias: float = setting(
        1.0, "Where their biases start; at 1, every ReLU is open.", formerly=0.0
    )
    alpha: float = search(
        0.5,
        "Power of the history's length, without attention.",
        low=0,
        high=1,
        ge=0,
        when=lambda settings: settings.pretrain or not settings.attention,
    )
    attention: bool = setting(False, "Weigh the history's items by attention.")
    beta: float = search(
        0.8,
        "Power of the attention's denominator.",
        low=0.5,
        high=1,
        ge=0,
        le=1,
        when=lambda settings: settings.attention,
    )
    attention_dim: int = setting(16, "Width of the attention layer.", ge=1)
    history_sample: int = setting(16, "Items drawn from a history to train attention on.", ge=1)
    pretrain: int = setting(0, "Epochs of FISM that start p, q and b.", ge=0)


class DeepICF(PointwiseModel[Settings]):
    """An MLP over the candidate's interactions with the items in a user's history."""

    revision = 2
    citation = citations.DEEPICF
    # The penalty counts every item of a history.
    l2_scale = 0.1
    presets = {
        "paper": PointwiseModel.presets["paper"]
        | {"dim": 16, "l2": 1e-6, "alpha": 0.5, "pretrain": 10, "initial_bias": 0.0}
    }
    score = Model.score

    def build(self, data: TrainSet) -> None:
        super().build(data)
        params, device = self.params, self.device
        self.history = data.sparse(device)
        self.p, self.q = (table(data.n_items, params.dim, device) for _ in range(2))
        self.bias = nn.Parameter(torch.zeros(data.n_items, device=device))
        self.mlp = MLP((params.dim, *params.hidden), device, params.initial_bias)
        self.output = dense(params.hidden[-1], 1, device)
        if params.attention:
            require_memory(5 * data.n_items**2, device, f"Attention between {data.n_items:,} items")
            self.attend = dense(params.dim, params.attention_dim, device)
            self.h = nn.Parameter(dense(params.attention_dim, 1, device).weight.detach()[0])

    def fit(self, data: TrainSet) -> Iterator[float]:
        if self.params.pretrain:
            self.pretrain(data, self.fism, [self.p, self.q, self.bias], self.params.pretrain)
        yield from super().fit(data)

    def fism(self, users: Tensor, items: Tensor) -> Tensor:
        pooled = self.summed(Others(self.history, items, users))
        return (pooled * lookup(self.q, items)).sum(2) + lookup(self.bias, items)

    def logits(self, users: Tensor, items: Tensor) -> Tensor:
        if self.training:
            return self.s(Others(self.history, items, users))
        return self.s(Others(self.history[users], items))

    def s(self, others: Others) -> Tensor:
        params, items = self.params, others.items
        if params.attention:
            t = self.t if self.training else self.known_t
            pooled = others.attend(t, self.p, params.beta, params.history_sample)
        else:
            pooled = self.summed(others)
        hidden = self.mlp(pooled * lookup(self.q, items))
        return hidden @ self.output.weight[0] + self.output.bias + lookup(self.bias, items)

    def summed(self, others: Others) -> Tensor:
        return others.sum(self.p) * power(others.sizes, -self.params.alpha)[..., None]

    def t(self, targets: Tensor, history: Tensor) -> Tensor:
        products = lookup(self.q, targets)[:, :, None] * lookup(self.p, history)[:, None]
        return rectified(products, self.attend.weight, self.attend.bias) @ self.h

    def known_t(self, targets: Tensor, history: Tensor) -> Tensor:
        cells = history.T * self.n_items + targets
        return lookup(self.every_t().flatten(), cells).T[None]

    @while_scoring
    def every_t(self) -> Tensor:
        """History items × targets, since t does not depend on the user."""
        every = torch.arange(self.n_items, device=self.device)[None]
        out = self.p.new_empty(self.n_items, self.n_items)
        widest = max(self.params.dim, self.params.attention_dim)
        for part in blocks(self.n_items, self.n_items * widest, self.device):
            out[:, part] = self.t(every[:, part], every)[0].T
        return out

    def score_histories(self, histories: Histories) -> Tensor:
        if self.params.attention:
            return self.in_tiles(histories, lambda some, items: self.s(Others(some.matrix, items)))
        # H is the whole history for every candidate but those in it.
        rows, head, params = histories.matrix, self.output, self.params
        pooled = (rows @ self.p) * power(rows.degrees, -params.alpha)[:, None]
        scores = mlp_scores(pooled, self.q[None], "product", self.mlp.layers, head.weight[0])
        scores += head.bias + self.bias
        for part in blocks(len(rows.columns), max(params.dim, *params.hidden), self.device):
            row, own = rows.rows[part], rows.columns[part, None]
            scores[row[:, None], own] = self.s(Others(rows, own, row))
        return scores

    def tables(self) -> tuple[list[Tensor], list[Tensor]]:
        return [], [self.q]

    def penalty(self, batch: Batch) -> Tensor | float:
        of_histories = lookup(self.history @ self.p.square().sum(1, keepdim=True), batch.users)
        return super().penalty(batch) + self.params.l2 / 2 * of_histories.mean()
