"""The settings of the pairwise family, and how their defaults follow the data."""

from collections.abc import Callable
from typing import Any, Literal

from benchbed.base.settings import search, setting
from benchbed.data.communities import communities, signal
from benchbed.data.trainset import TrainSet
from benchbed.kinds.evidence import two_digits
from benchbed.kinds.sizing import batch_size_for
from benchbed.ops.training import GradientParams

_MOST_EFFORT_AT = 100
"""Communities. Data that falls into many small pieces would otherwise train for days."""


def bpr_defaults(data: TrainSet, l2_scale: float) -> dict[str, Any]:
    """Items of other communities make easy negatives, which teach little, so more are needed."""
    crowds = min(communities(data), _MOST_EFFORT_AT)
    effort, tenth = crowds**0.2, round(4 * crowds**0.45)
    # Propagation and Adam cost the same whatever the batch, so few, large steps win.
    steps = 3, round(12 / effort)
    return {
        "l2": two_digits(min(max(0.03 * l2_scale / signal(data), 1e-6), 0.1)),
        "batch_size": batch_size_for(data.n_pairs, steps, sizes=(4096, 1 << 20)),
        "negatives": round(4 * effort),
        "sampling": "user" if crowds > 2 else "edge",
        "epochs": 10 * tenth,
        "validate_every": tenth,
        "patience": 5 * tenth,
    }


def small_batch(data: TrainSet) -> int:
    """For a loss whose pairs cost more than propagation does, so that more steps are cheap."""
    return batch_size_for(data.n_pairs, steps=(3, 12), sizes=(4096, 1 << 15))


def small_batch_rate(rate: float) -> Callable[[TrainSet], float]:
    """`rate` where an epoch has 32 small batches or more, and up to thrice that with fewer."""
    return lambda data: two_digits(rate * min(max(32 * small_batch(data) / data.n_pairs, 1), 3))


def _settings_for(loss: str, data: TrainSet) -> dict[str, Any]:
    """Cosines ignore the vectors' lengths, so BPR's rate and penalty do not carry over."""
    if loss != "softmax":
        return {}
    temperature = two_digits(0.12 + 0.2 / communities(data) ** 3)
    return {
        "lr": search(small_batch_rate(0.004)(data), low=4e-4, high=0.1, log=True),
        "l2": search(0.3, low=1e-3, high=10, log=True),
        "temperature": setting(temperature),
        "batch_size": setting(small_batch(data)),
        "negatives": setting(512),
        "sampling": setting("edge"),
        "epochs": setting(12),
        "validate_every": setting(2),
    }


class PairwiseParams(GradientParams):
    dim: int = search(64, "Width of the embeddings.", choices=(16, 32, 64, 128), ge=1)
    l2: float = search(
        1e-3,
        "Penalty on a batch's embeddings; by default it follows the data.",
        low=1e-6,
        high=1.0,
        log=True,
        ge=0,
    )
    lr: float = search(0.05, "Adam's learning rate.", low=0.005, high=0.5, log=True, gt=0)
    batch_size: int = setting(
        65536, "Positives in a step; by default about a twelfth of them.", ge=1
    )
    negatives: int = setting(4, "Negatives drawn for each positive.", ge=1)
    sampling: Literal["edge", "user"] = setting(
        "edge", "Visit each interaction (edge) once, or draw users uniformly."
    )
    epochs: int = setting(40, "The most epochs to train.", ge=1)
    validate_every: int = setting(4, "Epochs between validations.", ge=1)
    loss: Literal["bpr", "softmax"] = setting(
        "bpr", "BPR, or a sampled softmax over cosines with its own defaults.", brings=_settings_for
    )
    temperature: float = search(
        0.12,
        "The softmax's τ.",
        low=0.05,
        high=0.6,
        log=True,
        gt=0,
        when=lambda p: p.loss == "softmax",
    )
