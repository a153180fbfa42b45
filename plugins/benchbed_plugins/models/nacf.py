"""NACF, which is LightGCN's model: E = Σ_k α_k Ã^k E_0, and s = E[u] · E[i]."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any, Literal, Self

import torch
from pydantic import model_serializer, model_validator
from torch import Tensor, nn

from benchbed.api import (
    Batch,
    PairwiseModel,
    PairwiseParams,
    Sparse,
    TrainSet,
    communities,
    lookup,
    search,
    setting,
)
from benchbed_plugins import citations

PAPER_TRAINING = {
    "dim": 64,
    "lr": 1e-3,
    "l2": 1e-4,
    "batch_size": 1024,
    "negatives": 1,
    "sampling": "user",
    "schedule": "constant",
    "beta2": 0.999,
    "epochs": 1000,
    "validate_every": 5,
    "patience": 50,
}


def depth(data: TrainSet) -> int:
    """The default layers. Where everyone has much the same taste, a third blurs it away."""
    return round(2 + 0.65 * math.log10(min(communities(data), 100)))


def layers_of(graph: Sparse, table: Tensor, layers: int) -> list[Tensor]:
    """E_0 to E_layers."""
    return list(accumulate(range(layers), lambda layer, _: graph @ layer, initial=table))


def mean(layers: list[Tensor]) -> Tensor:
    if len(layers) == 1:
        return layers[0]
    # In place, since a new table for each sum takes as long as half a graph product.
    return reduce(Tensor.add_, layers[2:], layers[0] + layers[1]).div_(len(layers))


class Settings(PairwiseParams):
    layers: int = search(2, "Rounds of neighbourhood aggregation.", low=1, high=4, ge=0)
    lr: float = search(0.15, "Adam's learning rate.", low=0.01, high=1.0, log=True, gt=0)
    layer_weights: Literal["uniform", "learned", "personal"] | tuple[float, ...] = setting(
        "uniform",
        "How layers are mixed: equally, learned, learned per user, or layers + 1 numbers.",
        implies=lambda mix: {"layers": len(mix) - 1} if isinstance(mix, tuple | list) else {},
    )
    social: float = setting(
        0.0, "Weight of a link between users, against an interaction's 1.", ge=0, le=1e6
    )

    @model_serializer(mode="wrap")
    def _social_only_if_chosen(self, dump: Any) -> dict[str, Any]:
        """Runs that leave it alone then share a recipe with the records that predate it."""
        unset = {"social"} - self.model_fields_set
        return {name: value for name, value in dump(self).items() if name not in unset}

    @model_validator(mode="after")
    def _one_weight_a_layer(self) -> Self:
        if isinstance(self.layer_weights, tuple) and len(self.layer_weights) != self.layers + 1:
            raise ValueError(f"layers={self.layers} needs {self.layers + 1} layer_weights")
        return self


class NACF(PairwiseModel[Settings]):
    """Neighbourhood aggregation over the user-item graph."""

    revision = 1
    citation = citations.LIGHTGCN
    aliases = ("lightgcn",)
    presets = {
        "paper": PAPER_TRAINING | {"layers": 3},
        "sparse": {"layers": 3, "negatives": 8, "sampling": "user"}
        | {"epochs": 200, "validate_every": 50, "patience": 200},
    }

    @classmethod
    def needs_with(cls, similarity: Any, chosen: Mapping[str, Any]) -> tuple[str, ...]:
        social = chosen.get("social", cls.settings_type.model_fields["social"].default)
        return super().needs_with(similarity, chosen) + ("links",) * bool(social)

    @classmethod
    def defaults(cls, data: TrainSet) -> dict[str, Any]:
        defaults = super().defaults(data)
        layers = depth(data)
        # More communities get more epochs, which need less haste.
        values = {"layers": layers, "lr": round(0.15 / min(communities(data), 100) ** 0.1, 2)}
        if "l2" in defaults:
            # Each layer shrinks the final vectors too, which the penalty then need not.
            values["l2"] = float(f"{defaults['l2'] * (3 / (layers + 1)) ** 2:.2g}")
        return defaults | cls.settings_type.inherited(Settings, values)

    def build(self, data: TrainSet) -> None:
        super().build(data)
        self.graph = data.graph(self.device, self.params.social)
        terms = self.params.layers + 1
        if self.params.layer_weights in ("learned", "personal"):
            self.theta = nn.Parameter(torch.zeros(terms, device=self.device))
        if self.params.layer_weights == "personal":
            self.user_theta = nn.Parameter(torch.zeros(data.n_users, terms, device=self.device))

    def propagate(self) -> Tensor:
        layers = layers_of(self.graph, self.embedding, self.params.layers)
        if self.params.layer_weights == "uniform":
            return mean(layers)
        terms = [alpha * layer for alpha, layer in zip(self._alphas(), layers, strict=True)]
        return sum(terms[1:], terms[0])

    def _alphas(self) -> Sequence[float | Tensor]:
        if isinstance(self.params.layer_weights, tuple):
            return self.params.layer_weights
        theta = self.theta[None]
        if self.params.layer_weights == "personal":
            theta = theta + nn.functional.pad(self.user_theta, (0, 0, 0, self.data.n_items))
        return theta.softmax(1).split(1, 1)

    def bpr(self, vectors: Tensor, batch: Batch) -> Tensor:
        return super().bpr(vectors, batch) + self._personal_penalty(batch)

    def softmax(self, vectors: Tensor, batch: Batch) -> Tensor:
        return super().softmax(vectors, batch) + self._personal_penalty(batch)

    def _personal_penalty(self, batch: Batch) -> Tensor | float:
        if self.params.layer_weights != "personal":
            return 0.0
        return self.params.l2 / 2 * lookup(self.user_theta, batch.users).square().sum(1).mean()
