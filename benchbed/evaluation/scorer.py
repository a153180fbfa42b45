"""A fitted model as protocols see it: scores that have been checked."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor

from benchbed.base.guard import blame
from benchbed.data.histories import Histories
from benchbed.data.trainset import TrainSet
from benchbed.errors import Diverged, PluginError, Unfit
from benchbed.ops.device import working_on


class Scorer:
    def __init__(
        self, model: Any, name: str, n_items: int, known: TrainSet | None = None, depth: int = 0
    ) -> None:
        """With `known`, a user is a row of it, and the model scores that row as a history."""
        self._model, self._name, self.n_items = model, name, n_items
        self.device = model.device
        self.depth = depth
        """The least length of the lists that the evaluation is to hold."""
        self.floor = -math.inf
        """If it is finite, an item that scores no more is in no list, even one that is short."""
        self._histories = None if known is None else known.histories(self.device)

    def scores(self, users: Tensor) -> Tensor:
        """len(users) × items, in floating point. The tensor may be the model's own."""
        if self._histories is not None:
            return self.history_scores(self._histories[users.clone()])
        with blame(self._name, "score"):
            scores = self._model.score(users.clone())
        return self._checked(scores, (len(users), self.n_items), "score")

    def history_scores(self, histories: Histories) -> Tensor:
        """len(histories) × items, for users whom the model need not have met."""
        if not self._model.takes_histories():
            raise Unfit(f"{self._name} can score only the users that it was fitted on.")
        with blame(self._name, "score_histories"):
            scores = self._model.score_histories(histories)
        return self._checked(scores, (len(histories), self.n_items), "score_histories")

    def candidate_scores(self, users: Tensor, items: Tensor) -> Tensor:
        """The scores of `items`, len(users) × c."""
        scores = None
        if self._histories is None:
            with blame(self._name, "score_candidates"):
                scores = self._model.score_candidates(users.clone(), items.clone())
        if scores is None:
            return self.scores(users).gather(1, items)
        return self._checked(scores, tuple(items.shape), "score_candidates")

    def _checked(self, scores: Any, shape: tuple[int, ...], method: str) -> Tensor:
        if not isinstance(scores, Tensor) or scores.layout != torch.strided:
            raise PluginError(
                f"{self._name}.{method} returned {type(scores).__name__}, not a dense torch.Tensor."
            )
        if tuple(scores.shape) != shape:
            raise PluginError(
                f"{self._name}.{method} returned the shape {tuple(scores.shape)}; "
                f"{shape[0]} users and {shape[1]} items need {shape}."
            )
        if scores.dtype not in (torch.float32, torch.float64):
            # Large integers would tie in float32.
            exact = scores.is_floating_point() or self.device.type == "mps"
            scores = scores.float() if exact else scores.double()
        if scores.max().isnan():
            raise Diverged(f"{self._name} gave a NaN score, so it cannot be ranked.", self._name)
        return scores.to(self.device)


@contextmanager
def scoring(
    model: Any, name: str, n_items: int, known: TrainSet | None = None, depth: int = 0
) -> Iterator[Scorer]:
    """Put a model in evaluation mode, with no gradients."""
    model.eval()
    fitted = getattr(model, "_data", None)
    try:
        with torch.no_grad(), working_on(fitted.matrix) if fitted else nullcontext():
            yield Scorer(model, name, n_items, known, depth)
    finally:
        model.train()
