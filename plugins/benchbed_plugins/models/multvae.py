"""Mult-VAE (Liang et al., 2018): a variational autoencoder of a user's row of items."""

import math
from collections.abc import Iterator
from itertools import count

import torch
from torch import Tensor, nn

from benchbed.api import (
    GradientParams,
    Histories,
    Model,
    Sparse,
    TrainSet,
    all_dots,
    blocks,
    dense,
    dropout,
    power,
    row_batches,
    search,
    setting,
    train,
)
from benchbed_plugins import citations


def thinness(data: TrainSet) -> float:
    """From 0 to 1, as items have from 200 users down to 4, and so are memorised ever sooner."""
    return min(max(math.log(200 * data.n_items / data.n_pairs, 50), 0), 1)


class Settings(GradientParams):
    dim: int = search(200, "Width of the latent code.", choices=(64, 200), ge=1)
    hidden: int = setting(600, "Width of the two hidden layers.", ge=1)
    dropout: float = search(
        0.5,
        "Of the input; by default more where items have few users.",
        low=0.2,
        high=0.9,
        ge=0,
        lt=1,
        follows=lambda data: round(0.5 + 0.25 * thinness(data), 2),
    )
    kl_cap: float = search(
        0.2,
        "The KL term's final weight; by default more where items have few users.",
        low=0,
        high=1,
        ge=0,
        follows=lambda data: round(0.2 + 0.3 * thinness(data), 2),
    )
    kl_epochs: int = setting(20, "Epochs that the weight takes to reach its cap.", ge=1)
    lr: float = search(5e-3, "Adam's learning rate.", low=5e-4, high=5e-2, log=True, gt=0)
    batch_size: int = setting(
        500,
        "Users in a step; fewer by default on small data.",
        ge=1,
        follows=lambda data: min(500, math.ceil(data.n_users / 6)),
    )
    epochs: int = setting(40, "The most epochs to train.", ge=1)
    validate_every: int = setting(5, "Epochs between validations.", ge=1)


class MultVAE(Model[Settings]):
    """A variational autoencoder with a multinomial likelihood."""

    revision = 2
    citation = citations.MULTVAE
    presets = {
        "paper": {"dim": 200, "hidden": 600, "dropout": 0.5, "kl_cap": 0.2, "batch_size": 500}
        | {"lr": 1e-3, "schedule": "constant", "beta2": 0.999, "epochs": 200, "patience": 50}
    }

    def build(self, data: TrainSet) -> None:
        hidden, dim, device = self.params.hidden, self.params.dim, self.device
        self.history = data.sparse(device)
        self.input = nn.Parameter(dense(hidden, data.n_items, device).weight.detach())
        self.input_bias = nn.Parameter(torch.zeros(hidden, device=device))
        self.encoder, self.decoder = dense(hidden, 2 * dim, device), dense(dim, hidden, device)
        self.output = dense(hidden, data.n_items, device)

    def encode(self, rows: Sparse) -> list[Tensor]:
        """The code's mean and log-variance."""
        unit = rows.scaled(power(rows.degrees, -0.5))
        kept = unit.with_values(dropout(unit.values, self.params.dropout, self.training))
        return list(self.encoder((kept @ self.input + self.input_bias).tanh()).chunk(2, 1))

    def decode(self, code: Tensor) -> Tensor:
        return all_dots(self.decoder(code).tanh(), self.output.weight).add_(self.output.bias)

    def loss(self, rows: Sparse, kl_weight: float) -> Tensor:
        mean, log_variance = self.encode(rows)
        logits = self.decode(mean + torch.randn_like(mean) * (log_variance / 2).exp())
        likelihood = (logits.log_softmax(1) * rows.dense()).sum()
        kl = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        return (kl_weight * kl - likelihood) / len(mean)

    def fit(self, data: TrainSet) -> Iterator[float]:
        params, users = self.params, self.history.degrees.nonzero()[:, 0]
        steps = math.ceil(len(users) / params.batch_size)
        kl_weights = (params.kl_cap * min(1, step / steps / params.kl_epochs) for step in count())
        yield from train(
            self.parameters(),
            lambda: row_batches(self.history, users, params.batch_size),
            lambda rows: self.loss(rows, next(kl_weights)),
            steps,
            params,
        )

    def score_histories(self, histories: Histories) -> Tensor:
        parts = blocks(len(histories), self.params.hidden, self.device)
        return torch.cat([self.decode(self.encode(histories[part].matrix)[0]) for part in parts])
