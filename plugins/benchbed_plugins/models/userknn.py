"""User-based neighbours: scores = WR, where row u of W keeps user u's k most similar users."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchbed.api import (
    Histories,
    InteractionSimilarity,
    Sparse,
    TrainSet,
    Unfit,
    UserSimilarity,
    blocks,
    salt,
    top_k,
    two_digits,
)
from benchbed_plugins import citations
from benchbed_plugins.models.itemknn import KNN, Settings


class UserKNN(KNN):
    """Recommends what the most similar users have."""

    revision = 2
    citation = citations.USERKNN
    similarity_kind = InteractionSimilarity | UserSimilarity

    @classmethod
    def similarity_defaults(cls, data: TrainSet, similarity: Any) -> dict[str, Any]:
        if not issubclass(similarity, InteractionSimilarity):
            return {}
        values: dict[str, Any] = {
            "neighbors": int(np.clip(two_digits(2 * data.n_users**0.5), 5, 500))
        }
        if similarity.takes_weights:
            values["weighting"] = "tfidf"
        if similarity.takes_weights and similarity.takes_shrink:
            degrees = np.bincount(data.matrix.indices)
            mean_square = degrees @ np.log(data.n_users / (1 + degrees)) ** 2 / data.n_users
            values["shrink"] = two_digits(np.clip(mean_square / 5, 1, 1e4))
        return cls.settings_type.inherited(Settings, values)

    def build(self, data: TrainSet) -> None:
        self.history, self._hashes = data.sparse(self.device), data.hashes(self.device)[0]

    def fit(self, data: TrainSet) -> None:
        self.find_neighbors(data, self.history, self._hashes)

    def score(self, users: Tensor) -> Tensor:
        return self.similar()[users] @ self.history

    def score_histories(self, histories: Histories) -> Tensor:
        if isinstance(self.similarity, UserSimilarity):
            return self.score(self.owners(histories))
        parts = blocks(len(histories), len(self._hashes), self.device)
        return torch.cat([self.nearest_fitted(histories[part]) @ self.history for part in parts])

    def owners(self, histories: Histories) -> Tensor:
        hashes, users = self._hashes.sort()
        places = torch.searchsorted(hashes, histories.hashes).clamp(max=len(users) - 1)
        if not torch.equal(hashes[places], histories.hashes):
            raise Unfit("With this similarity, userknn serves only the users of its data.")
        return users[places]

    def nearest_fitted(self, histories: Histories) -> Sparse:
        """The rows of W for these users, of whom none is their own neighbour."""
        fitted, new = (self.weighted(r, self.history) for r in (self.history, histories.matrix))
        alike = self.similarity.score_new(fitted, new, self.params.shrink)
        alike = alike.float().masked_fill(histories.hashes[:, None] == self._hashes, 0)
        k, ties = self.neighbors.shape[1], salt("neighbour ties")
        users = top_k(alike, k, histories.hashes, self._hashes, ties, floor=0)
        return Sparse.from_lists(users, alike.gather(1, users.clamp(min=0)), len(self._hashes))
