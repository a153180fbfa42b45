"""GF-CF (Shen et al., 2021): scores = R(R̃ᵀR̃ + γ D_I^-½ VVᵀ D_I^½).

R̃ = D_U^-½ R D_I^-½, and V holds its top right singular vectors.
"""

from collections.abc import Callable

from torch import Tensor

from benchbed.api import (
    Histories,
    TrainSet,
    all_dots,
    blocks,
    by_evidence,
    gram,
    power,
    search,
    two_digits,
    typical_degree,
    while_scoring,
)
from benchbed_plugins import citations
from benchbed_plugins.models import puresvd

_TALL, _MOST_ITEMS = 4, 8192
_USUAL_SKEW = 4


def lifting(thin: float, rich: float, log: bool = False) -> Callable[[TrainSet], float]:
    """The default of a setting that lifts popular items. It is less where a few items dominate."""

    def follows(data: TrainSet) -> float:
        skew = typical_degree(data) * data.n_items / max(data.n_pairs, 1)
        return two_digits(by_evidence(thin, rich, log)(data) * min(max(_USUAL_SKEW / skew, 0.1), 1))

    return follows


class Settings(puresvd.Settings):
    dim: int = puresvd.rank_setting(256, items_per_vector=12)
    gamma: float = search(
        0.3,
        "Weight of the low-pass filter.",
        low=0.01,
        high=20,
        log=True,
        ge=0,
        follows=lifting(3.0, 0.2, log=True),
    )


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
