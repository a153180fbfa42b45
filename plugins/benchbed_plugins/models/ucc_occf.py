"""UCC-OCCF (Zhang, Hu and Wang): s = linear(MLP([z_D ; z_N])), both branches trained jointly.

z_D is DLFR's. In the neighbour branch NB-CPR, z_N = MLP(join(m_u, g_i)), where m_u mixes the
embeddings of u and of the users most like u by their attributes or their friends, and g_i sums
those of i's genres. On data without genres, each item is a genre of its own.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from benchbed.api import (
    MLP,
    AttributeSimilarity,
    Batch,
    TrainSet,
    UserSimilarity,
    dense,
    lookup,
    nearest,
    nearest_by_attributes,
    once_each,
    once_each_column,
    products,
    rectified,
    search,
    setting,
    table,
)
from benchbed_plugins import citations
from benchbed_plugins.models import dlfr


class Settings(dlfr.Settings):
    neighbors: int = search(20, "Similar users mixed in.", choices=(10, 20, 30, 40, 50), ge=1)
    neighbor_dim: int = setting(32, "Width of the neighbour branch's embeddings.", ge=1)
    # A ranked list of neighbours identifies its user, whose items are then memorised.
    mix: Literal["concat", "mean"] = setting("mean", "How they enter the mixing layer.")
    join: Literal["product", "concat"] = setting("product", "How the mix meets the genres.")


class UCCOCCF(dlfr.DLFR[Settings]):
    """DLFR plus a branch that matches demographic or social neighbours with genres."""

    revision = 2
    citation = citations.UCC_OCCF
    needs = ("attributes", "categories")
    similarity_kind = AttributeSimilarity | UserSimilarity
    default_similarity = "hamming"
    presets = {"paper": {**dlfr.DLFR.presets["paper"], "mix": "concat"}}

    @classmethod
    def needs_with(cls, similarity: Any, chosen: Mapping[str, Any]) -> tuple[str, ...]:
        spared = UCCOCCF.needs if issubclass(similarity, UserSimilarity) else ()
        return tuple(need for need in cls.needs if need not in spared)

    def build(self, data: TrainSet) -> None:
        super().build(data)
        params, device, dim = self.params, self.device, self.params.neighbor_dim
        self.circle = self.find_circles(data).to(device)
        self.genre_sets, set_of, n_genres = None, np.arange(data.n_items), data.n_items
        if data.categories is not None:
            sets, set_of = np.unique(data.categories.toarray(), axis=0, return_inverse=True)
            self.genre_sets, n_genres = torch.tensor(sets, device=device), sets.shape[1]
        self.set_of = torch.tensor(set_of, device=device)
        self.members = table(data.n_users, dim, device)
        self.genres = table(n_genres, dim, device)
        inputs = dim * self.circle.shape[1] if params.mix == "concat" else dim
        self.mixer = MLP((inputs, dim), device)
        joined = dim if params.join == "product" else 2 * dim
        self.common = MLP((joined, *params.branch), device, params.initial_bias)
        # The fusion layer is one Glorot matrix over [z_D ; z_N], kept as its two halves.
        halves = dense(2 * params.branch[-1], params.fusion, device).weight.detach().chunk(2, 1)
        self.fuse_latent.weight, self.fuse_common = (Parameter(h.contiguous()) for h in halves)

    def find_circles(self, data: TrainSet) -> Tensor:
        """Each user, and then their neighbours by rank, padded with -1."""
        cpu, similarity = torch.device("cpu"), self.similarity
        hashes, k = data.hashes(cpu)[0], min(self.params.neighbors, data.n_users - 1)

        def find() -> Tensor:
            if isinstance(similarity, UserSimilarity):
                similarity.fit(data, 0.0, cpu)
                score = getattr(similarity, "compact_score", similarity.score)
                found, _ = nearest(score, hashes, k)
            else:
                assert data.attributes is not None
                codes = data.attributes.with_zip_prefix(similarity.params.zip_prefix).codes
                found = nearest_by_attributes(similarity, torch.from_numpy(codes), hashes, k)
            return torch.cat([torch.arange(data.n_users, device=cpu)[:, None], found], 1)

        return data.shared(("circles", type(similarity), repr(similarity.params), k), find)

    def of_circles(self, rows: Tensor, users: Tensor) -> Tensor:
        """The `rows` of each user's circle, with zeros where it is short."""
        circle = self.circle[users]
        if not isinstance(self.similarity, UserSimilarity):
            return lookup(rows, circle)
        return lookup(rows, circle.clamp(min=0)) * (circle >= 0)[..., None]

    def of_sets(self, rows: Tensor) -> Tensor:
        """The sum of the genres' `rows` in each set of genres."""
        return rows if self.genre_sets is None else self.genre_sets @ rows

    def mixed(self, users: Tensor) -> Tensor:
        circle = self.of_circles(self.members, users)
        return self.mixer(circle.flatten(1) if self.params.mix == "concat" else circle.mean(1))

    def logits(self, users: Tensor, items: Tensor) -> Tensor:
        mixed, genres = once_each(self.mixed, users), self.of_sets(self.genres)
        z_n = partial(self.branch, mixed, genres)
        common = once_each_column(z_n, self.set_of[items], len(genres))
        latent = self.latent(products(lookup(self.p, users), self.q, items))
        weight = torch.cat([self.fuse_latent.weight, self.fuse_common], 1)
        hidden = rectified(torch.cat([latent, common], 2), weight, self.fuse_latent.bias)
        return hidden @ self.output.weight[0] + self.output.bias

    def branch(self, mixed: Tensor, genres: Tensor, sets: Tensor) -> Tensor:
        if self.params.join == "product":
            return self.common(products(mixed, genres, sets))
        sides = torch.broadcast_tensors(mixed[:, None], lookup(genres, sets))
        return self.common(torch.cat(sides, 2))

    def penalty(self, batch: Batch) -> Tensor | float:
        squares = self.members.square().sum(1, keepdim=True)
        members = self.of_circles(squares, batch.users).sum(1).mean()
        genres = lookup(self.of_sets(self.genres.square().sum(1)), self.set_of[batch.items]).mean()
        return super().penalty(batch) + self.params.l2 / 2 * (members + genres)
