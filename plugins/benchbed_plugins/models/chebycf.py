"""ChebyCF (Kim et al., 2025): scores = R D^-β [Σ_k c_k T_k(I − 2R̃ᵀR̃) + αVVᵀ] D^β.

R̃ and V are GF-CF's, T_k are the Chebyshev polynomials, and c interpolates ½ − ½ sign(x) |x|^φ.
That is ½ plus an odd function, so c_0 is ½ and the other even terms are zero.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchbed.api import (
    Histories,
    Sparse,
    TrainSet,
    blocks,
    by_evidence,
    power,
    require_memory,
    search,
    setting,
    while_scoring,
)
from benchbed_plugins import citations
from benchbed_plugins.models import gfcf, puresvd

# On a CPU, a strip of so many columns stays in cache through all its products.
_STRIP = 64
_LARGEST_FILTER, _LARGEST_TERMS = 1 << 32, 1 << 28


def _alpha(data: TrainSet) -> float:
    """On the thinnest data the polynomial passes mostly noise, and the weight rises faster."""
    return float(max(by_evidence(*ends, log=True)(data) for ends in ((0.8, 0.13), (2.5, 0.01))))


class Settings(puresvd.Settings):
    dim: int = puresvd.rank_setting(512, items_per_vector=16)
    order: int = setting(8, "K: the degree of the polynomial.", ge=1, le=1000)
    phi: float = search(
        1.5,
        "φ: how flat the filter's middle is.",
        low=0.5,
        high=60,
        log=True,
        gt=0,
        follows=by_evidence(1.0, 8.0, log=True),
    )
    alpha: float = search(
        0.2,
        "α: weight of the ideal low-pass filter.",
        low=0.02,
        high=10,
        log=True,
        ge=0,
        follows=_alpha,
    )
    beta: float = search(
        0.4,
        "β: how much popular items gain.",
        low=0,
        high=0.8,
        ge=0,
        le=2,
        follows=gfcf.lifting(0.5, 0.1),
    )


class ChebyCF(gfcf.GraphFilter[Settings]):
    """A polynomial filter over the item graph's whole spectrum, plus an ideal low-pass one."""

    revision = 1
    citation = citations.CHEBYCF
    presets = {"paper": {"order": 8, "phi": 1.5, "dim": 512, "alpha": 0.2, "beta": 0.4}}

    filter: Tensor | None = None
    """The polynomial as a matrix, where filtering every item is less work than every user."""

    def build(self, data: TrainSet) -> None:
        super().build(data)
        self._back = self.normalized.T.with_values(-4 * self.normalized.T.values)

    def fit(self, data: TrainSet) -> None:
        super().fit(data)
        size = 4 * data.n_items**2
        if data.n_items >= data.n_users or size > _LARGEST_FILTER:
            return
        require_memory(size, self.device, f"A dense matrix of {data.n_items:,} items squared")
        items = torch.arange(data.n_items, device=self.device)[:, None]
        identity = Sparse.from_lists(items, torch.ones_like(items).float(), data.n_items)
        if size * len(odd := self.odd_coefficients()) > _LARGEST_TERMS:
            self.filter = self.filtered(identity, odd[None])[0]
            return
        each = torch.eye(len(odd), device=self.device)
        terms = data.shared(
            (type(self), len(odd), self.device), lambda: self.filtered(identity, each)
        )
        self.filter = torch.tensordot(odd, terms, 1)

    def odd_coefficients(self) -> Tensor:
        def plateau(x: Any) -> Any:
            return 0.5 - 0.5 * np.sign(x) * np.abs(x) ** self.params.phi

        every = np.polynomial.chebyshev.chebinterpolate(plateau, self.params.order)
        return torch.tensor(every[1::2], dtype=torch.float32, device=self.device)

    def filtered(self, rows: Sparse, mixes: Tensor) -> Tensor:
        """For each row m of `mixes`, rows · (m_0 T_1 + m_1 T_3 + …)."""
        out = rows.values.new_empty(len(mixes), *rows.shape)
        wide = next(blocks(rows.shape[0], max(self.normalized.shape), self.device), slice(1)).stop
        width = _STRIP if self.device.type == "cpu" else wide
        for strip, some in zip(out.split(width, 1), rows.split(width), strict=False):
            sums = out.new_zeros(len(mixes), *some.shape[::-1])
            for weights, term in zip(mixes.T, self.odd_terms(some), strict=False):
                sums.addcmul_(weights[:, None, None], term)
            strip.copy_(sums.mT)
        return out

    def odd_terms(self, rows: Sparse) -> Iterator[Tensor]:
        """T_1 rowsᵀ, T_3 rowsᵀ and so on, without end."""
        before, back = rows.T.dense(), self._back
        term = before.add(back @ (rows @ self.normalized.T).T, alpha=0.5)
        while True:
            yield term
            for _ in range(2):
                ahead = back @ (self.normalized @ term)
                before, term = term, ahead.add_(term, alpha=2).sub_(before)

    @while_scoring
    def scales(self) -> tuple[Tensor, Tensor]:
        degrees = self.normalized.T.degrees
        return power(degrees, -self.params.beta), power(degrees, self.params.beta)

    def score_histories(self, histories: Histories) -> Tensor:
        down, up = self.scales()
        rows = histories.matrix.scaled(columns=down)
        if self.filter is None:
            scores = self.filtered(rows, self.odd_coefficients()[None])[0]
        else:
            scores = rows @ self.filter
        scores[rows.rows, rows.columns] += rows.values / 2
        return scores.addmm_(rows @ self.vectors, self.vectors.T, alpha=self.params.alpha).mul_(up)
