"""SimGCL (Yu et al., 2022): NACF over layers 1 to K, plus InfoNCE between two noisy passes."""

from typing import Any, Literal

import torch
from torch import Tensor

from benchbed.api import (
    Batch,
    PairwiseModel,
    PairwiseParams,
    TrainSet,
    in_groups,
    info_nce,
    search,
    setting,
    signal,
    small_batch,
    small_batch_rate,
    unit_rows,
)
from benchbed_plugins import citations
from benchbed_plugins.models import nacf
from benchbed_plugins.models.nacf import mean

PAPER_TRAINING = nacf.PAPER_TRAINING | {
    "sampling": "edge",
    "batch_size": 2048,
    "contrast_batch": 2048,
}


def rate_setting(rate: float) -> Any:
    follows = small_batch_rate(rate)
    return search(rate, "Adam's learning rate.", low=0.003, high=1, log=True, gt=0, follows=follows)


def _contrast_weight(data: TrainSet) -> float:
    """Contrast spreads the vectors out, which only helps where the data can tell them apart."""
    return round(min(max((signal(data) / 1070) ** 1.7, 0.005), 0.2), 3)


class Settings(PairwiseParams):
    layers: int = search(
        2, "Rounds of propagation.", low=1, high=4, ge=1, follows=lambda data: nacf.depth(data) - 1
    )
    lr: float = rate_setting(0.025)
    noise: float = search(0.1, "Length of the noise, ε.", low=0.05, high=0.3, ge=0)
    contrast_weight: float = search(
        0.05, "Weight of InfoNCE.", low=0.002, high=1, log=True, ge=0, follows=_contrast_weight
    )
    temperature: float = setting(0.2, "InfoNCE's τ.", gt=0)
    contrast_batch: int = setting(
        512,
        "Pairs in a group, within which InfoNCE compares; by default a 16th of the batch.",
        ge=1,
        follows=lambda data: max(small_batch(data) // 16, 256),
    )
    contrast_groups: int = setting(1, "The most groups of a batch that InfoNCE takes.", ge=1)
    batch_size: int = setting(32768, "Positives in a step.", ge=1, follows=small_batch)
    sampling: Literal["edge", "user"] = setting("edge", "Visit each pair once, or draw users.")
    negatives: int = setting(4, "Negatives drawn for each positive.", ge=1)
    epochs: int = setting(20, "The most epochs to train.", ge=1)
    validate_every: int = setting(2, "Epochs between validations.", ge=1)


class Contrastive[S: Settings](PairwiseModel[S]):
    """The mean of layers 1 to K, which training sees through noise."""

    revision = 1
    l2_scale = 1.4

    def build(self, data: TrainSet) -> None:
        super().build(data)
        self.graph = data.graph(self.device)

    def propagate(self) -> Tensor:
        return mean(self.layers_from(self.graph @ self.embedding, 0))

    def layers_from(self, first: Tensor, noise: float) -> list[Tensor]:
        layers: list[Tensor] = []
        for _ in range(self.params.layers):
            layer = self.graph @ layers[-1] if layers else first
            if noise:
                away_from_zero = unit_rows(torch.rand_like(layer)) * layer.detach().sign()
                layer = layer.add(away_from_zero, alpha=noise)
            layers.append(layer)
        return layers

    def contrast(self, one: Tensor, other: Tensor, batch: Batch) -> Tensor:
        """The weighted InfoNCE between two views, of the users plus that of the positives."""
        params, sides = self.params, self.positive_rows(batch)
        rows = torch.cat(
            [in_groups(s, params.contrast_batch, params.contrast_groups) for s in sides]
        )
        return 2 * params.contrast_weight * info_nce(one, other, rows, params.temperature)


class SimGCL(Contrastive[Settings]):
    """Graph propagation with a contrastive loss between two noisy views."""

    revision = 1
    citation = citations.SIMGCL
    presets = {
        "paper": PAPER_TRAINING
        | {"layers": 2, "noise": 0.1, "temperature": 0.2, "contrast_weight": 0.5}
    }

    def loss(self, batch: Batch) -> Tensor:
        first, noise = self.graph @ self.embedding, self.params.noise
        one, other, clean = (mean(self.layers_from(first, size)) for size in (noise, noise, 0))
        return self.bpr(clean, batch) + self.contrast(one, other, batch)
