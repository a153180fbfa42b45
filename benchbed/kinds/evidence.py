"""Defaults that follow how much the data says about which items go together."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from benchbed.base.settings import Range
from benchbed.data.communities import signal
from benchbed.data.trainset import TrainSet
from benchbed.kinds.model import Model

_FEW_PATHS, _MANY_PATHS = 250, 16_000
_CLEAR_SIGNAL = 45


def typical_degree(data: TrainSet) -> float:
    """How many users the item of a random pair has."""

    def count() -> float:
        degrees = np.bincount(data.matrix.indices).astype(float)
        return max(float(degrees @ degrees) / max(data.n_pairs, 1), 1)

    return data.shared("typical degree", count)


def by_evidence(thin: float, rich: float, log: bool = False) -> Callable[[TrainSet], Any]:
    """A default that moves from `thin` to `rich`, as more paths lead from a user to other users.

    A path goes through an item that the two share. Whole ends give a whole number.
    """

    def follows(data: TrainSet) -> Any:
        share = _richness(data)
        value = two_digits(thin * (rich / thin) ** share if log else thin + (rich - thin) * share)
        return round(value) if isinstance(thin, int) and isinstance(rich, int) else value

    return follows


def faintness(data: TrainSet) -> float:
    """From 1 up to 5, as thin data holds less beside popularity, and a model must shrink more."""
    thinness = 1 - _richness(data)
    # The signal is costly to measure, and is never below a user's mean number of items.
    if not thinness or data.n_pairs >= _CLEAR_SIGNAL * data.n_users:
        return 1.0
    return float((_CLEAR_SIGNAL / np.clip(signal(data), 9, _CLEAR_SIGNAL)) ** thinness)


def _richness(data: TrainSet) -> float:
    paths = max(typical_degree(data) * data.n_pairs / data.n_users, _FEW_PATHS)
    return min(math.log(paths / _FEW_PATHS, _MANY_PATHS / _FEW_PATHS), 1)


def around_default(
    model: type[Model[Any]], data: TrainSet, **factors: tuple[float, float]
) -> dict[str, Range]:
    """Log ranges that reach so many times below and above the defaults that follow the data."""
    defaults = model.settings_type.following(data)
    return {
        name: Range(two_digits(defaults[name] / below), two_digits(defaults[name] * above), True)
        for name, (below, above) in factors.items()
        if name in defaults
    }


def two_digits(value: float) -> float:
    return float(f"{value:.2g}")
