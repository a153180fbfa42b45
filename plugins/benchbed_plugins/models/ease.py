"""EASE (Steck, 2019): P = (RᵀR + λI)⁻¹, B_ij = −P_ij / P_jj off the diagonal, scores = RB."""

import torch
from torch import Tensor

from benchbed.api import (
    Histories,
    Model,
    Params,
    TrainSet,
    faintness,
    gram,
    inverse_memory,
    invert_positive_definite,
    require_memory,
    search,
    two_digits,
    typical_degree,
)
from benchbed_plugins import citations


class Settings(Params):
    l2: float = search(
        500.0,
        "The ridge penalty λ.",
        low=1,
        high=1e5,
        log=True,
        gt=0,
        follows=lambda data: two_digits(22 * typical_degree(data) ** 0.5 * faintness(data) ** 2),
    )


class Ridge[S: Params](Model[S]):
    """Scores = RW, with W_ij = −Q_ij · left_i · right_j off the diagonal, and Q = (G + diag L)⁻¹.

    Where users are few, Woodbury's identity gives Q from a users × users inverse. `weights` is
    then items × users, and a last product with R leads back to the items.
    """

    revision = 1

    def sides(self, diagonal: Tensor, penalties: Tensor) -> tuple[Tensor, Tensor]:
        """`left` and `right`, from Q's diagonal and L."""
        return torch.ones_like(diagonal), 1 / diagonal

    def build(self, data: TrainSet) -> None:
        self.history = data.sparse(self.device)

    def solve(self, data: TrainSet, penalties: Tensor, user_power: float = 0) -> None:
        """With L = `penalties`, and G = Rᵀ D_U^-`user_power` R."""
        if data.n_users * (data.n_users + data.n_items) < data.n_items**2:
            return self._solve_for_users(penalties, user_power)
        together = data.gram(self.device, user_power)
        together.diagonal().add_(penalties)
        inverse = invert_positive_definite(together)
        left, right = self.sides(inverse.diagonal(), penalties)
        self.weights = inverse.mul_(-right).mul_(left[:, None]).fill_diagonal_(0)

    def _solve_for_users(self, penalties: Tensor, user_power: float) -> None:
        """Q = L⁻¹ − L⁻¹ Rᵀ K R L⁻¹, where K = (D_U^`user_power` + R L⁻¹ Rᵀ)⁻¹."""
        by_item, (n_users, n_items) = self.history.T, self.history.shape
        needed = inverse_memory(n_users) + 4 * n_users * n_items
        require_memory(needed, self.device, f"A dense matrix of {n_users:,} users × {n_items:,}")
        together = gram(by_item.scaled(penalties**-0.5))
        together.diagonal().add_(self.history.degrees.clamp(min=1) ** float(user_power))
        weights = by_item @ invert_positive_definite(together)
        own = by_item.with_values(weights[by_item.rows, by_item.columns]).row_sums()
        left, right = self.sides((1 - own / penalties) / penalties, penalties)
        left, self.item_scales = left / penalties, right / penalties
        self.weights, self.own_weights = weights.mul_(left[:, None]), left * own

    def score_histories(self, histories: Histories) -> Tensor:
        rows = histories.matrix
        scores = rows @ self.weights
        if scores.shape[1] == rows.shape[1]:
            return scores
        scores = (self.history.T @ scores.T).T.contiguous()
        scores[rows.rows, rows.columns] -= self.own_weights[rows.columns]
        return scores.mul_(self.item_scales)


class EASE(Ridge[Settings]):
    """A linear item-to-item model with a closed-form solution."""

    revision = 2
    citation = citations.EASE

    def fit(self, data: TrainSet) -> None:
        self.solve(data, torch.full((data.n_items,), self.params.l2, device=self.device))
