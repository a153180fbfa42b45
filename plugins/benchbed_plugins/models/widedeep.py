"""Wide & Deep (Cheng et al., 2016), on users' attributes and items' genres: s = wide + deep.

A term of the user alone cannot change a ranking, so the wide part crosses each attribute, and each
pair of attributes, with the item's genres.
"""

from itertools import combinations

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from benchbed.api import (
    MLP,
    Batch,
    PointwiseModel,
    PointwiseParams,
    TrainSet,
    concat_scores,
    dense,
    distinct,
    dots,
    lookup,
    once_each,
    require_memory,
    search,
    setting,
    table,
    while_scoring,
)
from benchbed_plugins import citations


class Settings(PointwiseParams):
    hidden: tuple[PositiveInt, ...] = setting((64, 32), "The deep part's layers.", min_length=1)
    item_crosses: bool = search(False, "Also cross attributes with items.", choices=(False, True))
    zip_prefix: int = setting(1, "Characters of the zip code that count.", ge=1)
    # An MLP over joined embeddings needs about 1,000 steps to learn to multiply them.
    epochs: int = setting(
        15,
        "The most epochs to train; by default more on small data.",
        ge=1,
        follows=lambda data: min(max(4_000_000 // data.n_pairs, 15), 21),
    )


class WideDeep(PointwiseModel[Settings]):
    """A linear model on crossed features, plus an MLP over their embeddings."""

    revision = 2
    citation = citations.WIDE_AND_DEEP
    l2_scale = 0.01
    presets = {"paper": {**PointwiseModel.presets["paper"], "hidden": (128, 64, 32)}}
    needs = ("attributes", "categories")

    def build(self, data: TrainSet) -> None:
        assert data.attributes is not None and data.categories is not None
        super().build(data)
        params, device = self.params, self.device
        columns = list(data.attributes.with_zip_prefix(params.zip_prefix).codes.T)
        crosses = [a * (b.max() + 1) + b for a, b in combinations(columns, 2)]
        self.values, self.features = self.numbered(columns), self.numbered(columns + crosses)
        _, first, profile = np.unique(columns, axis=1, return_index=True, return_inverse=True)
        # For each user, the first one with the same attributes.
        self._stand_in = torch.tensor(first[profile], device=device)
        self.genres = torch.tensor(data.categories.toarray(), device=device)
        n_values, n_genres = int(self.values.max()) + 1, self.genres.shape[1]
        self.p, self.q, self.value_table, self.genre_table = (
            table(rows, params.dim, device) for rows in (*data.matrix.shape, n_values, n_genres)
        )
        self.first = dense((len(columns) + 3) * params.dim, params.hidden[0], device)
        self.rest, self.output = MLP(params.hidden, device), dense(params.hidden[-1], 1, device)
        self.bias = nn.Parameter(torch.zeros(data.n_items, device=device))
        n_features = int(self.features.max()) + 1
        self.by_genre = nn.Parameter(torch.zeros(n_features, n_genres, device=device))
        if params.item_crosses:
            require_memory(20 * n_values * data.n_items, device, "widedeep with item_crosses")
            self.by_item = nn.Parameter(torch.zeros(n_values * data.n_items, device=device))

    def numbered(self, columns: list[np.ndarray]) -> Tensor:
        """users × columns, where every (column, value) has a number of its own."""
        tagged = np.stack(columns, 1) + (np.arange(len(columns)) << 48)
        return torch.tensor(np.unique(tagged, return_inverse=True)[1], device=self.device)

    def logits(self, users: Tensor, items: Tensor) -> Tensor:
        return self.wide(users, items) + self.deep(users, items)

    def wide(self, users: Tensor, items: Tensor) -> Tensor:
        taste = once_each(
            lambda some: lookup(self.by_genre, self.features[some]).sum(1), self._stand_in[users]
        )
        scores = lookup(self.bias, items) + dots(taste, self.genres, items)
        if self.params.item_crosses:
            cells = self.values[users, :, None] * self.n_items + items[:, None]
            scores = scores + lookup(self.by_item, cells).sum(1)
        return scores

    def deep(self, users: Tensor, items: Tensor) -> Tensor:
        some, places = distinct(self._stand_in[users])
        attributes = lookup(self.value_table, self.values[some]).flatten(1)
        inputs = [(self.p, users), (attributes, places)], (self.item_inputs(), items)
        layers, head = (self.first, *self.rest.layers), self.output
        return concat_scores(*inputs, layers, head.weight[0]) + head.bias

    @while_scoring
    def item_inputs(self) -> Tensor:
        return torch.cat([self.q, self.genres @ self.genre_table], 1)

    def tables(self) -> tuple[list[Tensor], list[Tensor]]:
        return [self.p], [self.q]

    def penalty(self, batch: Batch) -> Tensor | float:
        values = lookup(self.value_table.square().sum(1), self.values[batch.users]).sum(1).mean()
        genres = lookup(self.genres @ self.genre_table.square().sum(1), batch.items).mean()
        return super().penalty(batch) + self.params.l2 / 2 * (values + genres)
