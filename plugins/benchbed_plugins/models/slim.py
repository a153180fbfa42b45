"""SLIM (Ning and Karypis, 2011). Column j of W minimises

‖R_:j − Rw‖² / 2M + aρ‖w‖₁ + a(1 − ρ)‖w‖² / 2, with w ≥ 0 and w_j = 0; scores = RW.
"""

from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor

from benchbed.api import (
    Histories,
    Model,
    Params,
    Range,
    Sparse,
    TrainSet,
    around_default,
    by_evidence,
    gram,
    nearest,
    nonnegative_elastic_net,
    require_memory,
    search,
    setting,
    two_digits,
    typical_degree,
    while_scoring,
)
from benchbed_plugins import citations


def _penalties(data: TrainSet) -> tuple[float, float]:
    """The L1 and L2 penalties in users, where an L1 of 1 rules out items that share only one."""
    return by_evidence(0.2, 4.0, log=True)(data), 9 * typical_degree(data) ** 0.5


class Settings(Params):
    alpha: float = search(
        0.05,
        "The whole penalty, a.",
        low=1e-3,
        high=1,
        log=True,
        gt=0,
        follows=lambda data: two_digits(sum(_penalties(data)) / data.n_users),
    )
    l1_ratio: float = search(
        0.02,
        "Its L1 share, ρ.",
        low=1e-4,
        high=1,
        log=True,
        ge=0,
        le=1,
        follows=lambda data: two_digits(_penalties(data)[0] / sum(_penalties(data))),
    )
    neighbors: int = search(200, "Weights kept in each column.", low=5, high=3000, log=True, ge=1)
    sweeps: int = setting(30, "The most sweeps of coordinate descent.", ge=1)
    tolerance: float = setting(1e-3, "Stop when a sweep moves no weight by more.", ge=0)


class SLIM(Model[Settings]):
    """A sparse, non-negative, linear item-to-item model."""

    revision = 2
    citation = citations.SLIM

    @classmethod
    def search_space(cls, data: TrainSet, similarity: Any) -> dict[str, Range]:
        return super().search_space(data, similarity) | around_default(cls, data, alpha=(30, 30))

    def fit(self, data: TrainSet) -> None:
        params, by_item = self.params, data.sparse(self.device).T
        l1 = data.n_users * params.alpha * params.l1_ratio
        l2 = data.n_users * params.alpha * (1 - params.l1_ratio)
        # A weight leaves zero only if its two items share more than l1 users.
        live = (by_item.degrees > l1).nonzero()[:, 0]
        self.neighbors = torch.full((data.n_items, params.neighbors), -1, device=self.device)
        self.weights = torch.zeros(self.neighbors.shape, device=self.device)
        if not len(live):
            return
        together = self.together(data.matrix[:, live.cpu().numpy()])
        solved = nonnegative_elastic_net(together, l1, l2, params.sweeps, params.tolerance)
        hashes = data.hashes(self.device)[1][live]
        kept, values = nearest(lambda block: solved[block], hashes, params.neighbors)
        self.neighbors[live, : kept.shape[1]] = torch.where(kept >= 0, live[kept], -1)
        self.weights[live, : kept.shape[1]] = values

    def together(self, r: csr_array) -> Any:
        """RᵀR, as a `Sparse` where that is sure to take less memory."""
        sparse, dense = 48 * (r.sum(1).astype(float) ** 2).sum(), 9 * r.shape[1] ** 2
        require_memory(min(sparse, dense), self.device, f"SLIM on {r.shape[1]:,} items")
        if sparse < dense:
            return Sparse.from_scipy(r.T @ r, self.device)
        return gram(Sparse.from_scipy(r, self.device))

    @while_scoring
    def coefficients(self) -> Sparse:
        return Sparse.from_lists(self.neighbors, self.weights, len(self.neighbors)).T

    def score_histories(self, histories: Histories) -> Tensor:
        return histories.matrix @ self.coefficients()
