"""Embedding and graph models that learn to rank a user's own items above the others."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from benchbed.data.histories import Histories
from benchbed.data.trainset import TrainSet
from benchbed.errors import Unfit
from benchbed.kinds.model import while_scoring
from benchbed.kinds.pairwise_settings import PairwiseParams, bpr_defaults
from benchbed.kinds.sizing import SizedModel
from benchbed.ops.groups import shared_negatives_loss
from benchbed.ops.layers import unit_rows
from benchbed.ops.pairs import batch_penalty, penalised_scores
from benchbed.ops.sampling import Batch
from benchbed.ops.sparse import Sparse, power
from benchbed.ops.tiled import all_dots
from benchbed.ops.training import train


class PairwiseModel[S: PairwiseParams = PairwiseParams](SizedModel[S]):
    """One table of users then items, scored by dot product. Define `propagate` to use a graph."""

    revision = 2
    l2_scale: ClassVar[float] = 6.0
    """The default `l2` is in proportion to this."""

    def __init__(self, params: S, *args: Any, **kwargs: Any) -> None:
        super().__init__(params, *args, **kwargs)
        self._by_cosine = self._asks_for_softmax(dict(params))

    @classmethod
    def needs_with(cls, similarity: Any, chosen: Mapping[str, Any]) -> tuple[str, ...]:
        cls._asks_for_softmax(chosen)
        return cls.needs

    @classmethod
    def _asks_for_softmax(cls, settings: Mapping[str, Any]) -> bool:
        """Refuses it where a subclass's own loss would take its place."""
        last = next(vars(c) for c in cls.__mro__ if {"loss", "bpr", "softmax"} & vars(c).keys())
        asked, has_own = settings.get("loss") == "softmax", "softmax" not in last
        # A subclass may also declare a setting of that name, for its own loss to read.
        if asked and has_own and "loss" in cls.settings_type.rules("brings"):
            raise Unfit(f"{cls.__name__} has a loss of its own, so it cannot take loss=softmax.")
        return asked and not has_own

    @classmethod
    def defaults(cls, data: TrainSet) -> dict[str, Any]:
        return cls.settings_type.inherited(PairwiseParams, bpr_defaults(data, cls.l2_scale))

    def build(self, data: TrainSet) -> None:
        self.data, self.n_users = data, data.n_users
        weights = torch.empty(data.n_users + data.n_items, self.params.dim, device=self.device)
        for side in (weights[: data.n_users], weights[data.n_users :]):
            nn.init.xavier_uniform_(side)
        self.embedding = nn.Parameter(weights)

    def propagate(self) -> Tensor:
        """The final vectors of the users and then the items."""
        return self.embedding

    def loss(self, batch: Batch) -> Tensor:
        return (self.softmax if self._by_cosine else self.bpr)(self.propagate(), batch)

    def bpr(self, vectors: Tensor, batch: Batch) -> Tensor:
        """The mean over the batch's triples of softplus(negative − positive) under `vectors`,
        and of l2/2 times the squared norms of their layer-0 rows."""
        scores, penalty = penalised_scores(
            vectors, self.embedding, self.n_users, batch.users, batch.items, self.params.l2
        )
        return softplus(scores[:, 1:] - scores[:, :1]).mean() + penalty

    def softmax(self, vectors: Tensor, batch: Batch) -> Tensor:
        """The mean cross-entropy of each positive's cosine, among those of shared negatives."""
        params, (users, items) = self.params, unit_rows(vectors).split(self.data.matrix.shape)
        pairs = batch.users, batch.items[:, 0]
        loss = shared_negatives_loss(users / params.temperature, items, *pairs, params.negatives)
        return loss + self.positives_penalty(batch)

    def positive_rows(self, batch: Batch) -> Tensor:
        """2 × B: the rows of the table that hold the batch's users, and their positives."""
        return torch.stack([batch.users, batch.items[:, 0] + self.n_users])

    def positives_penalty(self, batch: Batch) -> Tensor:
        """BPR's penalty, for a loss that draws no negative for each positive."""
        return batch_penalty(self.embedding, self.positive_rows(batch), 2 * self.params.l2)

    def fit(self, data: TrainSet) -> Iterator[float]:
        params, sampler = self.params, data.sampler(self.device)
        batch_size = round(params.batch_size * self.growth)
        negatives = 0 if self._by_cosine else params.negatives
        yield from train(
            self.parameters(),
            lambda: sampler.epoch(batch_size, negatives, params.sampling),
            self.loss,
            math.ceil(len(sampler.pairs) / batch_size),
            params,
        )

    def factors(self) -> tuple[Tensor, Tensor]:
        vectors = unit_rows(self.propagate()) if self._by_cosine else self.propagate()
        return vectors[: self.n_users], vectors[self.n_users :]

    def score_histories(self, histories: Histories) -> Tensor:
        """A new user's vector is xW, where x is the mean vector of their items."""
        items, mapping = self._new_user_map()
        users = _mean_rows(histories.matrix, items) @ mapping
        return all_dots(unit_rows(users) if self._by_cosine else users, items)

    @while_scoring
    def _new_user_map(self) -> tuple[Tensor, Tensor]:
        """The items' vectors, and the W that maps fitted users' x to theirs by least squares."""
        users, items = self.factors()
        x = _mean_rows(self.data.sparse(self.device), items).cpu().double()
        inverse = torch.linalg.pinv(x.T @ x, rtol=1e-12, hermitian=True)
        return items, (inverse @ (x.T @ users.cpu().double())).to(items)


def _mean_rows(matrix: Sparse, vectors: Tensor) -> Tensor:
    return (matrix @ vectors) * power(matrix.degrees, -1)[:, None]
