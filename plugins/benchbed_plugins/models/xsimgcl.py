"""XSimGCL (Yu et al., 2023): one noisy pass of SimGCL gives both the BPR vectors and the contrast,
which is between the final vectors and those of one layer."""

from typing import Self

from pydantic import model_validator
from torch import Tensor

from benchbed.api import Batch, search, setting
from benchbed_plugins import citations
from benchbed_plugins.models import nacf, simgcl


class Settings(simgcl.Settings):
    layers: int = search(3, "Rounds of propagation.", low=1, high=4, ge=1, follows=nacf.depth)
    lr: float = simgcl.rate_setting(0.035)
    noise: float = search(0.2, "Length of the noise, ε.", low=0.02, high=0.4, ge=0)
    temperature: float = search(0.15, "InfoNCE's τ.", low=0.1, high=0.6, log=True, gt=0)
    contrast_layer: int = setting(1, "The layer that the final vectors are set against.", ge=1)
    contrast_groups: int = setting(4, "The most groups of a batch that InfoNCE takes.", ge=1)
    epochs: int = setting(12, "The most epochs to train.", ge=1)

    @model_validator(mode="after")
    def _layer_exists(self) -> Self:
        if self.contrast_layer > self.layers:
            raise ValueError(f"contrast_layer cannot be above layers, {self.layers}")
        return self


class XSimGCL(simgcl.Contrastive[Settings]):
    """Graph propagation with a contrastive loss across the layers of one noisy pass."""

    revision = 1
    citation = citations.XSIMGCL
    presets = {
        "paper": simgcl.PAPER_TRAINING
        | {"layers": 3, "noise": 0.2, "temperature": 0.15, "contrast_weight": 0.2}
    }

    def loss(self, batch: Batch) -> Tensor:
        layers = self.layers_from(self.graph @ self.embedding, self.params.noise)
        final, one_layer = nacf.mean(layers), layers[self.params.contrast_layer - 1]
        return self.bpr(final, batch) + self.contrast(final, one_layer, batch)
