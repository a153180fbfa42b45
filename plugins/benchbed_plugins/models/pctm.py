"""PCTM (Petrov et al., 2026): s(u, i) = Σ_j w_j log(1 + C[h_j, i] N / τ) + λ log(d_i + 1).

C[a, b] = Σ_δ δ^-p × the users who had b exactly δ places after a, and h_1 is the newest item.
"""

from typing import Any

import torch
from torch import Tensor

from benchbed.api import (
    Histories,
    Model,
    Params,
    Range,
    Sparse,
    TrainSet,
    around_default,
    blocks,
    by_evidence,
    search,
    two_digits,
    while_scoring,
)

HEAD, HEAD_WEIGHT = 7, 0.8
_FULL_SHARE, _MOST_DENSE_CELLS = 0.25, 1 << 26


class Settings(Params):
    window: int = search(
        10,
        "W: how many places ahead count.",
        low=1,
        high=40,
        ge=1,
        le=1000,
        follows=by_evidence(10, 20),
    )
    power: float = search(
        0.5,
        "p: how fast distance is discounted.",
        low=0,
        high=1.5,
        ge=0,
        follows=by_evidence(0.5, 0.8),
    )
    smoothing: float = search(
        11250.0,
        "τ: the weight of the uniform prior.",
        low=10,
        high=1e5,
        log=True,
        gt=0,
        follows=lambda data: two_digits(data.n_items * by_evidence(1.0, 0.05, log=True)(data)),
    )
    popularity: float = search(
        -0.04,
        "λ: the weight of log popularity.",
        low=-0.7,
        high=0.3,
        follows=by_evidence(0.0, -0.3),
    )
    decay: float = search(
        0.6, "An item's weight over that of the next newer.", low=0.2, high=0.95, gt=0, le=1
    )


class PCTM(Model[Settings]):
    """Pools, over a user's history, how often each item came soon after theirs."""

    revision = 2
    needs = ("order",)
    presets = {
        "paper": {"window": 20, "power": 1.0, "smoothing": 150.0, "popularity": -0.4},
        "paper-sparse": {"window": 10, "power": 0.5, "smoothing": 11250.0, "popularity": -0.04},
    }

    @classmethod
    def search_space(cls, data: TrainSet, similarity: Any) -> dict[str, Range]:
        space = super().search_space(data, similarity)
        return space | around_default(cls, data, smoothing=(100, 100))

    def fit(self, data: TrainSet) -> None:
        params = self.params
        distances = torch.arange(1.0, params.window + 1, device=self.device)
        counts = data.histories(self.device).transitions(distances**-params.power)
        self.starts, self.followers, self.evidence = counts.arrays()
        self.evidence.mul_(data.n_items / params.smoothing).log1p_()
        degrees = torch.tensor(data.matrix.sum(0), device=self.device)
        self.prior = params.popularity * degrees.log1p()

    def score_histories(self, histories: Histories) -> Tensor:
        (evidence, dense, places), weights = self._by_fullness(), self.weights(histories)
        place = places[weights.columns]
        scores = _entries(weights, place < 0, weights.columns, len(places)) @ evidence
        if len(dense):
            scores += _entries(weights, place >= 0, place, len(dense)) @ dense
        return scores.add_(self.prior)

    @while_scoring
    def _by_fullness(self) -> tuple[Sparse, Tensor, Tensor]:
        """The evidence, a dense copy of its fullest rows, and each row's place in that or -1.

        Those rows are popular items', so they are most of the work, which is faster when dense.
        """
        size = len(self.prior)
        evidence = Sparse.from_arrays(self.starts, self.followers, self.evidence, size)
        rows = evidence.degrees.argsort(descending=True, stable=True)[: _MOST_DENSE_CELLS // size]
        rows = rows[evidence.degrees[rows] > _FULL_SHARE * size].sort().values
        dense = self.evidence.new_empty(len(rows), size)
        for block in blocks(len(rows), size, self.device):
            dense[block] = evidence[rows[block]].dense()
        places = self.followers.new_full((size,), -1)
        places[rows] = torch.arange(len(rows), dtype=places.dtype, device=self.device)
        return evidence, dense, places

    def weights(self, histories: Histories) -> Sparse:
        """w: the newest items share a decaying weight, and the older ones share the rest evenly."""
        rows, ages = histories.matrix, histories.ages
        decayed = rows.with_values(self.params.decay**ages * (ages < HEAD))
        older = (histories.lengths - HEAD).clamp(min=0)
        head = decayed.scaled(torch.where(older > 0, HEAD_WEIGHT, 1) / decayed.row_sums())
        tail = (1 - HEAD_WEIGHT) / older[rows.rows]
        return rows.with_values(torch.where(ages < HEAD, head.values, tail))


def _entries(matrix: Sparse, kept: Tensor, columns: Tensor, width: int) -> Sparse:
    """The `kept` entries, each in its new column."""
    starts, _, values = matrix.arrays()
    before = torch.nn.functional.pad(kept.cumsum(0), (1, 0)).int()
    return Sparse.from_arrays(before[starts], columns[kept], values[kept], width)
