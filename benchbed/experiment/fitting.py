"""One fit of one model: seeded, timed, and kept from harming the data."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from inspect import isgenerator, isgeneratorfunction
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchbed.base.guard import blame
from benchbed.data.trainset import TrainSet
from benchbed.errors import Diverged, PluginError
from benchbed.evaluation.scorer import scoring
from benchbed.experiment.ending import Ending, ending_of
from benchbed.experiment.recipe import Recipe
from benchbed.kinds.model import Model
from benchbed.ops.device import clock, reuse_freed_memory, synchronize, working_on
from benchbed.ops.seeding import seeded

_ENDED = object()
_PROBED_USERS = 256


@dataclass(eq=False)
class Fit:
    name: str
    model: Model[Any]
    original: TrainSet
    data: TrainSet
    """The model's own copy of `original`."""
    setup_seconds: float = 0.0
    """All of the fit that lies outside its epochs."""
    epoch_seconds: list[float] = field(default_factory=list)
    ending: Ending | None = None
    """Work that `fit` leaves for after its epochs. Such a fit must not be cut short."""
    ending_matters: bool = False
    """Whether that work changed the scores."""
    uses_seed: bool = False
    named_losses: list[dict[str, float]] = field(default_factory=list)
    """Each epoch's, which are none where `fit` yields one number."""
    _losses: Any = None

    def epochs(self, stop: int | None = None) -> Iterator[tuple[int, float]]:
        """Train, and yield each epoch's number and loss. A model with no epochs yields nothing."""
        started = self._clock()
        with blame(self.name, "build"):
            self.model.build(self.data)
        with blame(self.name, "fit"):
            self._losses = self.model.fit(self.data)
        self.setup_seconds = self._clock() - started
        if not isgeneratorfunction(type(self.model).fit):
            if isgenerator(self._losses):
                raise PluginError(f"{self.name}.fit returns a generator; write `yield from`.")
            return
        last = stop or self.model.params.epochs
        for epoch in count(1):
            before = self.probe() if self.ending else None
            kept = self.snapshot() if epoch > last else {}
            started = self._clock()
            with blame(self.name, "fit"):
                loss: Any = next(self._losses, _ENDED)
            seconds = self._clock() - started
            if loss is _ENDED:
                self.setup_seconds += seconds
                if self.ending:
                    self.ending_matters = before is None or not np.array_equal(before, self.probe())
                return
            if epoch > last:
                return self._undo_extra_epoch(last, kept)
            self.epoch_seconds.append(seconds)
            self.ending = None if stop else ending_of(self._losses, type(self.model))
            yield epoch, self._total(loss, epoch)
            if epoch == last and not self.ending:
                return

    def probe(self) -> Any:
        """Some users' scores, or None from a model that cannot score until its fit has ended."""
        with suppress(PluginError), seeded(0, self.model.device):
            return self.scores_of(spread_users(self.original, _PROBED_USERS))
        return None

    def scores_of(self, users: np.ndarray) -> np.ndarray:
        """A copy of these users' scores of all items."""
        with scoring(self.model, self.name, self.original.n_items) as scorer:
            scores = scorer.scores(torch.tensor(users, device=scorer.device))
        return scores.detach().cpu().numpy().copy()

    def _undo_extra_epoch(self, last: int, snapshot: dict[str, Tensor]) -> None:
        if self.ending and self.ending.after_loop:
            raise PluginError(
                f"{self.name}.fit has work after its loop ({self.ending.place}), but yields more "
                f"than its {last} epochs, so that work would be lost. Let it yield at most "
                "`self.params.epochs` times in all, or raise the setting epochs."
            )
        self.rewind(last, snapshot)

    def snapshot(self) -> dict[str, Tensor]:
        with blame(self.name, "state"):
            return {name: tensor.clone() for name, tensor in self.model.state().items()}

    def rewind(self, epoch: int, snapshot: dict[str, Tensor]) -> None:
        """Go back to an earlier epoch, as if the later ones had not been trained."""
        with blame(self.name, "load_state"):
            self.model.load_state(snapshot)
        del self.epoch_seconds[epoch:]

    def require_data_intact(self) -> None:
        if not self.original.take_back(self.data):
            raise PluginError(
                f"{self.name} changed the data that it was given. Work on a copy, "
                "such as data.matrix.copy()."
            )

    def _clock(self) -> float:
        synchronize(self.model.device)
        return clock() + self.data.seconds_saved

    def _total(self, loss: Any, epoch: int) -> float:
        if not (isinstance(loss, Mapping) and loss and all(isinstance(n, str) for n in loss)):
            self.named_losses.append({})
            return self._checked(loss, epoch, "loss")
        named = {name: self._checked(one, epoch, f"loss {name!r}") for name, one in loss.items()}
        self.named_losses.append(named)
        return self._checked(sum(named.values()), epoch, "loss")

    def _checked(self, loss: Any, epoch: int, what: str) -> float:
        try:
            value = float(loss.detach() if isinstance(loss, Tensor) else loss)
        except TypeError, ValueError, RuntimeError:
            raise PluginError(
                f"{self.name}.fit must yield each epoch's {what} as one number, "
                f"not {type(loss).__name__}. Several go in a dict of named numbers."
            ) from None
        if not math.isfinite(value):
            raise Diverged(f"{self.name}'s {what} became {value} in epoch {epoch}. Try a lower lr.")
        return value


@contextmanager
def fitting(recipe: Recipe, data: TrainSet, device: torch.device, seed: int) -> Iterator[Fit]:
    """A new model with its own copy of the data. Iterate over its `epochs()` to fit it."""
    reuse_freed_memory()
    with seeded(seed, device) as has_drawn, working_on(data.matrix):
        fit = Fit(recipe.model.name, recipe.make(device, seed), data, data.lend())
        Model.build(fit.model, fit.data)
        try:
            yield fit
            if isgenerator(fit._losses):
                with blame(fit.name, "fit"):
                    fit._losses.close()
        except BaseException:
            data.take_back(fit.data)
            raise
        fit.uses_seed = has_drawn()
        fit.require_data_intact()


def spread_users(data: TrainSet, count: int) -> np.ndarray:
    """Users with a history, evenly spread."""
    active = np.flatnonzero(np.diff(data.matrix.indptr))
    return active[:: -(-len(active) // count)]
