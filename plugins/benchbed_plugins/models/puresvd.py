"""PureSVD (Cremonesi et al., 2010): scores = RVVᵀ, with V the top right singular vectors of R."""

import math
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
    all_dots,
    faintness,
    right_singular_vectors,
    search,
    setting,
    two_digits,
    typical_degree,
)
from benchbed_plugins import citations

_SIDE_PER_VECTOR = 12
_FEWEST = 32


def rank_setting(default: int, items_per_vector: float, projects: bool = False) -> Any:
    """By default, a vector for so many items, which count as many as equally popular ones would.

    It stays well under full rank, where a projection only gives a user's own items back.
    A model that only `projects` has nothing else to smooth it, and keeps fewer on faint data.
    """

    def follows(data: TrainSet) -> int:
        wanted = max(data.n_pairs / typical_degree(data) / items_per_vector, 8)
        wanted /= faintness(data) if projects else 1
        return min(
            round(two_digits(min(wanted, min(data.matrix.shape) / _SIDE_PER_VECTOR))) or 1, 512
        )

    return search(
        default, "Singular vectors kept.", low=2, high=1024, log=True, ge=1, follows=follows
    )


class Settings(Params):
    dim: int = rank_setting(50, items_per_vector=40, projects=True)
    rounds: int = setting(12, "Rounds of the randomised SVD.", ge=1)


class Spectral[S: Settings](Model[S]):
    """Searches `dim` around its default, and below the matrix's rank."""

    revision = 1

    @classmethod
    def search_space(cls, data: TrainSet, similarity: Any) -> dict[str, Range]:
        space = super().search_space(data, similarity)
        default = (cls.settings_type.following(data) | cls.defaults(data)).get("dim")
        low, high = space["dim"].low or 1, space["dim"].high or math.inf
        if default:
            low, high = max(1, default // 16), max(default, min(high, 8 * default))
        most = max(1, min(data.matrix.shape) - 1)
        return space | {"dim": Range(min(low, most), min(high, most), log=True)}

    def singular_vectors(self, data: TrainSet, matrix: Sparse) -> Tensor:
        """The top `dim` of a shared matrix. All ranks up to a power of two cut the same SVD."""
        rank, rounds = max(_FEWEST, 1 << (self.params.dim - 1).bit_length()), self.params.rounds
        vectors = data.shared(
            ("singular vectors", matrix, rank, rounds, self.seed),
            lambda: right_singular_vectors(matrix, rank, rounds, self.seed),
        )
        return vectors[:, : self.params.dim].clone(memory_format=torch.contiguous_format)


class PureSVD(Spectral[Settings]):
    """Projects each user's row onto the matrix's top singular vectors."""

    revision = 2
    citation = citations.PURESVD

    def fit(self, data: TrainSet) -> None:
        history = data.sparse(self.device)
        self.item_factors = self.singular_vectors(data, history)
        self.user_factors = history @ self.item_factors

    def factors(self) -> tuple[Tensor, Tensor]:
        return self.user_factors, self.item_factors

    def score_histories(self, histories: Histories) -> Tensor:
        return all_dots(histories.matrix @ self.item_factors, self.item_factors)
