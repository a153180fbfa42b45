"""RLAE with data-adaptive normalisation (Park et al., 2025). Scores = RW, where

Q = (Rᵀ D_U^-β R + diag L)⁻¹ with L_i = λ + d_i p / (1 − p), μ_j = max(0, (1 − ξ) / Q_jj − L_j),
and W = D^α (I − Q diag(L + μ)) D^-α with a zero diagonal.
"""

from torch import Tensor

from benchbed.api import Params, TrainSet, by_evidence, faintness, power, search, two_digits
from benchbed_plugins import citations
from benchbed_plugins.models.ease import Ridge


class Settings(Params):
    l2: float = search(
        20.0,
        "The ridge penalty λ.",
        low=0.3,
        high=1e4,
        log=True,
        gt=0,
        follows=lambda data: two_digits(
            by_evidence(60.0, 15.0, log=True)(data) * faintness(data) ** 2
        ),
    )
    alpha: float = search(
        0.2,
        "α: how much popular items are damped.",
        low=-0.4,
        high=0.6,
        ge=-2,
        le=2,
        follows=by_evidence(0.0, 0.25),
    )
    beta: float = search(0.3, "β: how much heavy users are damped.", low=0, high=1, ge=0, le=2)
    dropout: float = search(
        0.6, "p: the penalty that grows with an item's degree.", low=0, high=0.9, ge=0, lt=1
    )
    xi: float = search(
        0.3, "ξ: the most that an item explains itself.", low=0, high=0.9, ge=0, le=1
    )


class DAN(Ridge[Settings]):
    """EASE with popular items and heavy users damped, and a looser bound on its diagonal."""

    revision = 1
    citation = citations.DAN
    presets = {
        "paper-gowalla": {"l2": 20.0, "alpha": 0.2, "beta": 0.3, "dropout": 0.6, "xi": 0.1},
        "paper-yelp": {"l2": 20.0, "alpha": 0.3, "beta": 0.3, "dropout": 0.7, "xi": 0.1},
    }

    def fit(self, data: TrainSet) -> None:
        params = self.params
        penalties = params.l2 + self.history.T.degrees * (params.dropout / (1 - params.dropout))
        self.solve(data, penalties, params.beta)

    def sides(self, diagonal: Tensor, penalties: Tensor) -> tuple[Tensor, Tensor]:
        degrees, alpha = self.history.T.degrees, self.params.alpha
        bound = penalties.maximum((1 - self.params.xi) / diagonal)
        return power(degrees, alpha), bound * power(degrees, -alpha)
