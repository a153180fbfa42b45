"""Item-based neighbours: scores = RW, where column j of W keeps item j's k most similar items."""

from typing import Any, Literal

import torch
from torch import Tensor

from benchbed.api import (
    Histories,
    InteractionSimilarity,
    ItemSimilarity,
    Model,
    Params,
    Sparse,
    TrainSet,
    by_evidence,
    faintness,
    nearest,
    search,
    two_digits,
    while_scoring,
)
from benchbed_plugins import citations
from benchbed_plugins.similarities.overlap import Overlap


class Settings(Params):
    neighbors: int = search(100, "How many are kept.", low=5, high=2000, log=True, ge=1)
    shrink: float = search(
        10.0,
        "Added to the similarity's denominator.",
        low=1,
        high=1e5,
        log=True,
        ge=0,
        for_similarity=lambda similarity: similarity.takes_shrink,
    )
    weighting: Literal["none", "tfidf", "bm25"] = search(
        "none",
        "What replaces the ones, for cosine.",
        choices=("none", "tfidf", "bm25"),
        for_similarity=lambda similarity: similarity.takes_weights,
    )


class KNN(Model[Settings]):
    """What ItemKNN and UserKNN share: each row's best other rows."""

    revision = 1
    default_similarity = "cosine"

    def find_neighbors(self, data: TrainSet, rows: Sparse, hashes: Tensor) -> None:
        params, similarity = self.params, self.similarity
        if isinstance(similarity, InteractionSimilarity):
            weighted = self.weighted(rows, rows)
            if type(self).weighted is KNN.weighted:
                # The same object in every trial, so that they can share what is derived from it.
                weighted = data.shared((rows, params.weighting), lambda: weighted)
            similarity.fit(weighted, params.shrink)
        else:
            similarity.fit(data, params.shrink, self.device)
        score = getattr(similarity, "compact_score", similarity.score)
        if isinstance(similarity, Overlap):
            score = similarity.shared_score(data)
        self.neighbors, self.weights = nearest(score, hashes, params.neighbors)

    def weighted(self, rows: Sparse, fitted: Sparse) -> Sparse:
        """`rows` under the weighting, whose statistics are those of the `fitted` rows."""
        if self.params.weighting == "none":
            return rows
        idf = torch.log(fitted.shape[0] / (1 + fitted.T.degrees))
        if self.params.weighting == "tfidf":
            return rows.scaled(columns=idf)
        length = rows.degrees / fitted.degrees.float().mean()
        return rows.scaled(2.2 / (1 + 1.2 * (0.25 + 0.75 * length)), idf)

    @while_scoring
    def similar(self) -> Sparse:
        """Each row's neighbours, with their similarities."""
        return Sparse.from_lists(self.neighbors, self.weights, len(self.neighbors))


class ItemKNN(KNN):
    """Recommends the items most similar to those that a user has."""

    revision = 2
    citation = citations.ITEMKNN
    similarity_kind = InteractionSimilarity | ItemSimilarity

    @classmethod
    def similarity_defaults(cls, data: TrainSet, similarity: Any) -> dict[str, Any]:
        if not issubclass(similarity, InteractionSimilarity):
            return {}
        # On thin data, a large shrink keeps rare items from seeming alike by chance.
        values = {"neighbors": by_evidence(500, 100, log=True)(data)}
        if similarity.takes_weights:
            shrink = by_evidence(1e4, 1e2, log=True)(data) * faintness(data) ** 2
            values |= {"weighting": "tfidf", "shrink": two_digits(min(shrink, 1e5))}
        elif issubclass(similarity, Overlap) and similarity.takes_shrink:
            values |= {"shrink": by_evidence(2e2, 1e1, log=True)(data)}
        return cls.settings_type.inherited(Settings, values)

    def fit(self, data: TrainSet) -> None:
        self.find_neighbors(data, data.sparse(self.device).T, data.hashes(self.device)[1])

    def score_histories(self, histories: Histories) -> Tensor:
        return histories.matrix @ self.similar().T
