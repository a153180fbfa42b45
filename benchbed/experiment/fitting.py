"""One fit of one model: seeded, timed, and kept from harming the data."""

import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from inspect import isgenerator, isgeneratorfunction
from itertools import count
from time import perf_counter
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchbed.data.trainset import TrainSet
from benchbed.errors import Diverged, PluginError
from benchbed.experiment.recipe import Recipe
from benchbed.kinds.guard import blame
from benchbed.kinds.model import Model
from benchbed.ops.device import reuse_freed_memory, synchronize

_ENDED = object()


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

    def epochs(self, stop: int | None = None) -> Iterator[tuple[int, float]]:
        """Train, and yield each epoch's number and loss. A model with no epochs yields nothing."""
        started = perf_counter()
        with blame(self.name, "build"):
            self.model.build(self.data)
        with blame(self.name, "fit"):
            losses = self.model.fit(self.data)
        self.setup_seconds = self._since(started)
        if not isgeneratorfunction(type(self.model).fit):
            if isgenerator(losses):
                raise PluginError(f"{self.name}.fit returns a generator; write `yield from`.")
            return
        assert losses is not None
        for epoch in count(1):
            started = perf_counter()
            with blame(self.name, "fit"):
                loss: Any = next(losses, _ENDED)
            if loss is _ENDED:
                return
            self.epoch_seconds.append(self._since(started))
            yield epoch, self._checked(loss, epoch)
            if epoch == (stop or self.model.params.epochs):
                return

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

    def _since(self, started: float) -> float:
        synchronize(self.model.device)
        return perf_counter() - started

    def _checked(self, loss: Any, epoch: int) -> float:
        try:
            value = float(loss.detach() if isinstance(loss, Tensor) else loss)
        except (TypeError, ValueError, RuntimeError):
            raise PluginError(
                f"{self.name}.fit must yield each epoch's loss as one number, "
                f"not {type(loss).__name__}."
            ) from None
        if not math.isfinite(value):
            raise Diverged(f"{self.name}'s loss became {value} in epoch {epoch}. Try a lower lr.")
        return value


@contextmanager
def fitting(recipe: Recipe, data: TrainSet, device: torch.device, seed: int) -> Iterator[Fit]:
    """A new model with its own copy of the data. Iterate over its `epochs()` to fit it."""
    reuse_freed_memory()
    with _repeatable(seed, device):
        fit = Fit(recipe.combination.model.name, recipe.make(device, seed), data, data.lend())
        try:
            yield fit
        except BaseException:
            data.take_back(fit.data)
            raise
        fit.require_data_intact()


@contextmanager
def _repeatable(seed: int, device: torch.device) -> Iterator[None]:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.manual_seed(seed)
        yield
        return
    # Otherwise the gradient of table[index] is summed by racing threads.
    switches: Any = torch.utils.deterministic
    before = torch.get_deterministic_debug_mode(), switches.fill_uninitialized_memory
    torch.set_deterministic_debug_mode("warn")
    switches.fill_uninitialized_memory = False
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before[0])
        switches.fill_uninitialized_memory = before[1]
