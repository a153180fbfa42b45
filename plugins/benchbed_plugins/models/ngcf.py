"""NGCF (Wang et al., 2019): with S = ÃE, a layer is LeakyReLU((S + E)W1 + (S ⊙ E)W2 + b).

This is the published formula. The authors' code row-normalises A + I, and activates the two
terms separately.
"""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from benchbed.api import (
    PairwiseModel,
    PairwiseParams,
    TrainSet,
    communities,
    dense,
    dropout,
    rectified,
    search,
    setting,
    unit_rows,
)
from benchbed_plugins import citations
from benchbed_plugins.models.nacf import PAPER_TRAINING


class Settings(PairwiseParams):
    # The normalised layers escape the penalty and memorise the pairs, unless the rate starts high.
    layers: int = search(1, "Rounds of message passing.", low=1, high=4, ge=1)
    lr: float = search(0.15, "Adam's learning rate.", low=0.004, high=1, log=True, gt=0)
    schedule: Literal["linear", "quadratic", "constant"] = setting(
        "quadratic", "How the rate falls to zero at `epochs`, if it does."
    )
    epochs: int = setting(
        60,
        "The most epochs to train.",
        ge=1,
        follows=lambda data: 10 * round(6 * min(communities(data), 100) ** 0.34),
    )
    message_dropout: float = search(0.0, "Of each layer's output.", low=0, high=0.3, ge=0, lt=1)
    node_dropout: float = search(0.0, "Of the graph's entries.", low=0, high=0.3, ge=0, lt=1)


class NGCF(PairwiseModel[Settings]):
    """Neural message passing over the user-item graph."""

    revision = 1
    citation = citations.NGCF
    presets = {
        "paper": PAPER_TRAINING | {"layers": 3, "lr": 5e-4, "l2": 1e-5, "message_dropout": 0.1}
    }

    l2_scale = 60.0

    def build(self, data: TrainSet) -> None:
        super().build(data)
        self.graph = data.graph(self.device)
        dim, layers = self.params.dim, range(self.params.layers)
        self.sums = nn.ModuleList(dense(dim, dim, self.device) for _ in layers)
        self.products = nn.ParameterList(dense(dim, dim, self.device).weight for _ in layers)

    def propagate(self) -> Tensor:
        graph = self.graph
        if self.training and self.params.node_dropout:
            graph = graph.with_values(dropout(graph.values, self.params.node_dropout, True))
        own: Tensor = self.embedding
        outputs = [own]
        of_sum: Any
        for of_sum, of_product in zip(self.sums, self.products, strict=True):
            around = graph @ own
            weight = torch.cat([of_sum.weight, of_product], 1)
            messages = rectified(
                torch.cat([around + own, around * own], 1), weight, of_sum.bias, 0.2
            )
            own = dropout(messages, self.params.message_dropout, self.training)
            outputs.append(unit_rows(own))
        return torch.cat(outputs, 1)
