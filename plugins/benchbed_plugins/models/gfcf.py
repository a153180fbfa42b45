"""GF-CF (Shen et al., 2021): scores = R(R̃ᵀR̃ + γ D_I^-½ VVᵀ D_I^½).

R̃ = D_U^-½ R D_I^-½, and V holds its top right singular vectors.
"""

from torch import Tensor

from benchbed.api import (
    Histories,
    TrainSet,
    all_dots,
    blocks,
    gram,
    power,
    search,
    while_scoring,
)
from benchbed_plugins import citations
from benchbed_plugins.models import puresvd

_TALL, _MOST_ITEMS = 4, 8192


class Settings(puresvd.Settings):
    dim: int = puresvd.rank_setting(256, low=16, high=512)
    gamma: float = search(0.3, "Weight of the low-pass filter.", low=0, high=2, ge=0)


class GraphFilter[S: puresvd.Settings](puresvd.Spectral[S]):
    """Holds R̃ and V."""

    revision = 1

    def build(self, data: TrainSet) -> None:
        r = data.sparse(self.device)
        self.normalized = data.shared(
            ("normalized", self.device),
            lambda: r.scaled(power(r.degrees, -0.5), power(r.T.degrees, -0.5)),
        )

    def fit(self, data: TrainSet) -> None:
        self.vectors = self.singular_vectors(data, self.normalized)


class GFCF(GraphFilter[Settings]):
    """A linear graph filter plus an ideal low-pass one, with no training."""

    revision = 2
    citation = citations.GFCF
    presets = {"paper": {"dim": 256, "gamma": 0.3}}

    @while_scoring
    def low_pass(self) -> tuple[Tensor, Tensor]:
        """D_I^-½ V and D_I^½ V."""
        degrees = self.normalized.T.degrees[:, None]
        return power(degrees, -0.5) * self.vectors, power(degrees, 0.5) * self.vectors

    @while_scoring
    def item_filter(self) -> Tensor:
        return gram(self.normalized)

    def score_histories(self, histories: Histories) -> Tensor:
        left, right = self.low_pass()
        scores = all_dots(self.params.gamma * (histories.matrix @ left), right)
        n_users, n_items = self.normalized.shape
        if n_items <= min(n_users // _TALL, _MOST_ITEMS):
            return scores.add_(histories.matrix @ self.item_filter())
        # Through the users, so that no items × items matrix is built.
        for part in blocks(len(histories), max(n_users, n_items), self.device):
            alike = histories[part].matrix @ self.normalized.T
            scores[part] += (self.normalized.T @ alike.T).T
        return scores
