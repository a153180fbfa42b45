"""NeuMF (He et al., 2017): s = linear([p_u ⊙ q_i ; MLP([p'_u ; q'_i])]), from four tables."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from benchbed.api import (
    MLP,
    PointwiseModel,
    PointwiseParams,
    TrainSet,
    concat_scores,
    dense,
    dots,
    lookup,
    search,
    setting,
    table,
)
from benchbed_plugins import citations


class Settings(PointwiseParams):
    dim: int = search(128, "Factors of the product half.", choices=(16, 32, 64, 128, 256), ge=1)
    tower: int = search(8, "t, for the MLP's layers [8t, 4t, 2t, t].", choices=(4, 8, 16, 32), ge=1)
    epochs: int = setting(9, "The most epochs to train.", ge=1)
    pretrain: int = setting(0, "Epochs for which each half first trains alone.", ge=0)


class NeuMF(PointwiseModel[Settings]):
    """Generalised matrix factorisation beside an MLP over concatenated embeddings."""

    revision = 2
    citation = citations.NCF
    l2_scale = 8.0
    presets = {"paper": {**PointwiseModel.presets["paper"], "dim": 8, "tower": 8}}

    def build(self, data: TrainSet) -> None:
        super().build(data)
        f, t, device = self.params.dim, self.params.tower, self.device
        self.p, self.q = table(data.n_users, f, device), table(data.n_items, f, device)
        self.p_mlp, self.q_mlp = (table(rows, 4 * t, device) for rows in data.matrix.shape)
        self.first, self.rest = dense(8 * t, 4 * t, device), MLP((4 * t, 2 * t, t), device)
        self.output = dense(f + t, 1, device)

    def logits(self, users: Tensor, items: Tensor) -> Tensor:
        of_product, of_mlp = self.output.weight[0].split([self.params.dim, self.params.tower])
        halves = self.product(users, items, of_product) + self.mlp(users, items, of_mlp)
        return halves + self.output.bias

    def product(self, users: Tensor, items: Tensor, head: Tensor) -> Tensor:
        return dots(lookup(self.p, users) * head, self.q, items)

    def mlp(self, users: Tensor, items: Tensor, head: Tensor) -> Tensor:
        layers = self.first, *self.rest.layers
        return concat_scores([lookup(self.p_mlp, users)], (self.q_mlp, items), layers, head)

    def fit(self, data: TrainSet) -> Iterator[float]:
        if self.params.pretrain:
            of_mlp = self.p_mlp, self.q_mlp, *self.first.parameters(), *self.rest.parameters()
            one = self.train_alone(data, self.product, self.params.dim, self.p, self.q)
            other = self.train_alone(data, self.mlp, self.params.tower, *of_mlp)
            with torch.no_grad():
                self.output.weight.copy_(torch.cat([one.weight, other.weight], 1) / 2)
                self.output.bias.copy_((one.bias + other.bias) / 2)
        yield from super().fit(data)

    def train_alone(
        self, data: TrainSet, half: Callable[..., Tensor], width: int, *own: Tensor
    ) -> nn.Linear:
        """Train one half with an output layer of its own, and return that layer."""
        head = dense(width, 1, self.device)
        weights, epochs = [*own, *head.parameters()], self.params.pretrain
        self.pretrain(data, lambda u, i: half(u, i, head.weight[0]) + head.bias, weights, epochs)
        return head

    def tables(self) -> tuple[list[Tensor], list[Tensor]]:
        return [self.p, self.p_mlp], [self.q, self.q_mlp]
