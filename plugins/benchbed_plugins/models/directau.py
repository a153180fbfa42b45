"""DirectAU (Wang et al., 2022). With unit vectors, and no negatives, it minimises

mean ‖e_u − e_i‖² + γ (U(users) + U(items)) / 2, where U = log mean exp(−2‖x − y‖²).
"""

from typing import Literal

from torch import Tensor

from benchbed.api import (
    Batch,
    PairwiseModel,
    PairwiseParams,
    TrainSet,
    communities,
    in_groups,
    lookup,
    search,
    setting,
    signal,
    small_batch,
    small_batch_rate,
    uniformity,
    unit_rows,
)
from benchbed_plugins import citations
from benchbed_plugins.models.nacf import PAPER_TRAINING, depth, layers_of, mean


def _gamma(data: TrainSet) -> float:
    """Past 0.4, or sooner on a long tail, uniformity erases popularity. Only a strong signal can
    do without that."""
    keeps_popularity = min(0.3 * (data.n_pairs / data.n_items) ** 0.075, 0.4)
    return round(min(max(signal(data) / 460, keeps_popularity), 2), 2)


class Settings(PairwiseParams):
    layers: int = search(
        3, "Rounds of propagation; 0 is plain embeddings.", low=0, high=3, ge=0, follows=depth
    )
    gamma: float = search(
        1.0, "Weight of uniformity, γ.", low=0.1, high=5, log=True, ge=0, follows=_gamma
    )
    lr: float = search(
        0.003,
        "Adam's learning rate.",
        low=3e-4,
        high=0.1,
        log=True,
        gt=0,
        follows=small_batch_rate(0.003),
    )
    l2: float = search(
        0.03,
        "Penalty on a batch's embeddings.",
        low=1e-4,
        high=0.3,
        log=True,
        ge=0,
        follows=lambda data: round(0.002 * min(communities(data), 25), 4),
    )
    group_size: int = setting(256, "Uniformity is averaged over groups of so many rows.", ge=2)
    batch_size: int = setting(32768, "Positives in a step.", ge=1, follows=small_batch)
    sampling: Literal["edge", "user"] = setting("edge", "Visit each pair once, or draw users.")
    negatives: int = setting(0, "It draws none.", ge=0, le=0)
    epochs: int = setting(20, "The most epochs to train.", ge=1)
    validate_every: int = setting(2, "Epochs between validations.", ge=1)


class DirectAU(PairwiseModel[Settings]):
    """Aligns users with their items, and spreads both over a sphere."""

    revision = 1
    citation = citations.DIRECTAU
    presets = {
        "paper": PAPER_TRAINING
        | {"layers": 3, "gamma": 2.0, "negatives": 0, "sampling": "edge"}
        | {"batch_size": 2048, "group_size": 2048}
    }

    def build(self, data: TrainSet) -> None:
        super().build(data)
        self.graph = data.graph(self.device)

    def propagate(self) -> Tensor:
        return mean(layers_of(self.graph, self.embedding, self.params.layers))

    def loss(self, batch: Batch) -> Tensor:
        users, items = lookup(unit_rows(self.propagate()), self.positive_rows(batch))
        alignment = (users - items).square().sum(1).mean()
        spread = sum(uniformity(in_groups(side, self.params.group_size)) for side in (users, items))
        return alignment + self.params.gamma / 2 * spread + self.positives_penalty(batch)
