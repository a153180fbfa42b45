"""DLFR, the first branch of UCC-OCCF alone: s = linear(MLP(p_u ⊙ q_i))."""

from pydantic import PositiveInt
from torch import Tensor

from benchbed.api import (
    MLP,
    PointwiseModel,
    PointwiseParams,
    TrainSet,
    dense,
    lookup,
    mlp_scores,
    scaled_decay,
    search,
    setting,
    table,
)
from benchbed_plugins import citations


class Settings(PointwiseParams):
    dim: int = search(32, "Width of the embeddings.", choices=(16, 32, 64, 128, 256), ge=1)
    lr: float = search(4e-3, "Adam's learning rate.", low=5e-4, high=0.05, log=True, gt=0)
    weight_decay: float = search(
        1.0,
        "Decoupled weight decay, as in AdamW.",
        low=0.01,
        high=5.0,
        log=True,
        ge=0,
        follows=lambda data: scaled_decay(1.0, data),
    )
    branch: tuple[PositiveInt, ...] = search(
        (32,), "Layers of a branch's MLP.", choices=((32,), (64, 32)), min_length=1
    )
    fusion: int = setting(64, "Width of the last hidden layer.", ge=1)
    # With every ReLU open, it starts as a factorisation. Otherwise it turns noise into high scores.
    initial_bias: float = setting(
        1.0, "Where the biases of the layers over p ⊙ q start.", formerly=0.0
    )


class DLFR[S: Settings = Settings](PointwiseModel[S]):
    """An MLP over the product of a user's and an item's embeddings."""

    revision = 2
    citation = citations.UCC_OCCF
    presets = {"paper": {**PointwiseModel.presets["paper"], "initial_bias": 0.0}}

    def build(self, data: TrainSet) -> None:
        super().build(data)
        params, device = self.params, self.device
        self.p, self.q = (table(rows, params.dim, device) for rows in data.matrix.shape)
        self.latent = MLP((params.dim, *params.branch), device, params.initial_bias)
        self.fuse_latent = dense(params.branch[-1], params.fusion, device, params.initial_bias)
        self.output = dense(params.fusion, 1, device)

    def logits(self, users: Tensor, items: Tensor) -> Tensor:
        p, q, head = lookup(self.p, users), lookup(self.q, items), self.output
        layers = *self.latent.layers, self.fuse_latent
        return mlp_scores(p, q, "product", layers, head.weight[0]) + head.bias

    def tables(self) -> tuple[list[Tensor], list[Tensor]]:
        return [self.p], [self.q]
