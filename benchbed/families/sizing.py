"""Defaults and search ranges that follow the size of the data."""

import math
from typing import Any

from benchbed.data.trainset import TrainSet
from benchbed.kinds.model import Model
from benchbed.kinds.plugin import P
from benchbed.settings import Range

_LEAST_STEPS = 3
_SIDE_PER_DIMENSION = 6


def scaled_penalty(scale: float, data: TrainSet) -> float:
    """`scale` over √(users × items), at most 0.1: the best penalty falls as the matrix grows."""
    return float(f"{min(scale / math.sqrt(data.n_users * data.n_items), 0.1):.2g}")


def scaled_decay(decay: float, data: TrainSet) -> float:
    """`decay`, less beyond a million pairs: it acts at each step, and an epoch has more of them."""
    return float(f"{max(decay * min(1, 1e6 / data.n_pairs), 0.01):.2g}")


def batch_size_for(examples: int, steps: int, least: int, most: int) -> int:
    """A batch that makes an epoch `steps` long. Tiny data takes fewer steps, but at least three."""
    usual = min(max(math.ceil(examples / steps), least), most)
    return min(usual, math.ceil(examples / _LEAST_STEPS))


class SizedModel(Model[P]):
    """Does not search embeddings that are nearly as wide as the matrix itself."""

    @classmethod
    def search_space(cls, data: TrainSet, similarity: Any) -> dict[str, Range]:
        space = super().search_space(data, similarity)
        if "dim" not in space or not space["dim"].choices:
            return space
        default = cls.settings_type.model_fields["dim"].default
        widest = max(default, min(data.matrix.shape) // _SIDE_PER_DIMENSION)
        choices = tuple(dim for dim in space["dim"].choices if dim <= widest)
        return space | {"dim": Range(choices=choices)}
