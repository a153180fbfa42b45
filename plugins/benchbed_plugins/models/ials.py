"""iALS as in Rendle et al., 2022. It minimises

Σ_observed (p_u·q_i − 1)² + α0 Σ_all (p_u·q_i)² + Σ_u λ_u ‖p_u‖² + Σ_i λ_i ‖q_i‖²,

with λ_u = λ(d_u + α0 N)^ν. Warm-started conjugate gradients solve each half-sweep's systems.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchbed.api import (
    EpochParams,
    Histories,
    Model,
    Range,
    Sparse,
    TrainSet,
    all_dots,
    around_default,
    blocks,
    by_evidence,
    faintness,
    refit_factors,
    search,
    setting,
    two_digits,
    typical_degree,
)
from benchbed_plugins import citations

_OVERSHOOT = 1.4
_WIDEST = 768
_unobserved_weight = by_evidence(0.1, 0.27, log=True)


def _l2(data: TrainSet) -> float:
    """The two sides' penalties shrink singular values by their geometric mean, which this sets."""
    weight, sides = _unobserved_weight(data), np.array(data.matrix.shape)
    shrinkage = 1.6 * weight**0.5 * typical_degree(data) ** 0.4 * faintness(data)
    return two_digits(shrinkage / np.sqrt(data.n_pairs / sides + weight * sides[::-1]).prod())


def _dim(data: TrainSet) -> int:
    """It grows with the items, which count as many as equally popular ones would."""
    wanted = max(data.n_pairs / typical_degree(data) / 16, by_evidence(64, 192)(data))
    return min(32 * round(float(wanted) / 32), 384)


class Settings(EpochParams):
    dim: int = search(128, "Width of the factors.", low=16, high=1024, log=True, ge=1, follows=_dim)
    l2: float = search(0.007, "The penalty λ.", low=1e-4, high=0.1, log=True, gt=0, follows=_l2)
    unobserved_weight: float = search(
        0.3, "α0, on every pair.", low=3e-3, high=2, log=True, ge=0, follows=_unobserved_weight
    )
    l2_exponent: float = setting(1.0, "ν: how the penalty grows with a row's degree.", ge=0)
    cg_steps: int = setting(2, "Conjugate-gradient steps in each half-sweep.", ge=1)
    accelerate: bool = setting(
        True, "Precondition and over-relax, which saves sweeps.", formerly=False
    )
    epochs: int = setting(6, "The most sweeps over users and items.", ge=1)
    validate_every: int = setting(2, "Sweeps between validations.", ge=1)


class IALS(Model[Settings]):
    """Matrix factorisation by alternating least squares, over all pairs."""

    revision = 2
    citation = citations.IALS
    presets = {
        "paper": {"dim": 192, "l2": 0.007, "unobserved_weight": 0.3, "epochs": 12}
        | {"cg_steps": 3, "accelerate": False}
    }

    @classmethod
    def search_space(cls, data: TrainSet, similarity: Any) -> dict[str, Range]:
        space = super().search_space(data, similarity)
        if dim := cls.settings_type.following(data).get("dim"):
            # Other widths than multiples of 8 are much slower, and nearby ones differ little.
            widths = (dim // 4, dim // 2, dim, 2 * dim, 4 * dim)
            space["dim"] = Range(choices=tuple(width for width in widths if width <= _WIDEST))
        return space | around_default(cls, data, l2=(30, 10))

    def fit(self, data: TrainSet) -> Iterator[float]:
        params, matrix, dim = self.params, data.sparse(self.device), self.params.dim
        self.users, self.items = (
            torch.randn(rows, dim, device=self.device) * 0.1 / dim**0.5 for rows in matrix.shape
        )
        of_users, of_items = self._penalties(matrix), self._penalties(matrix.T)
        for epoch in range(params.epochs):
            solve = partial(
                refit_factors,
                everywhere=params.unobserved_weight,
                steps=params.cg_steps,
                overshoot=_OVERSHOOT if params.accelerate and epoch else 1,
                precondition=params.accelerate,
            )
            users, items, _ = solve(matrix, self.users, self.items, of_users)
            self.items, self.users, objective = solve(matrix.T, items, users, of_items)
            yield (objective + of_users @ self.users.square().sum(1)).item() / data.n_pairs

    def _penalties(self, matrix: Sparse) -> Tensor:
        weight = matrix.degrees + self.params.unobserved_weight * matrix.shape[1]
        return self.params.l2 * weight**self.params.l2_exponent

    def factors(self) -> tuple[Tensor, Tensor]:
        return self.users, self.items

    def score_histories(self, histories: Histories) -> Tensor:
        everywhere = self.params.unobserved_weight * self.items.T @ self.items
        users = histories.matrix @ self.items
        for part in blocks(len(histories), everywhere.numel(), self.device):
            rows = histories[part].matrix
            owned = map(self.items.__getitem__, rows.columns.split(rows.degrees.tolist()))
            systems = torch.stack([torch.addmm(everywhere, q.T, q) for q in owned])
            systems.diagonal(0, 1, 2).add_(self._penalties(rows)[:, None].clamp(min=1e-12))
            roots = torch.linalg.cholesky(systems)
            users[part] = users[part, :, None].cholesky_solve(roots)[..., 0]
        return all_dots(users, self.items)
