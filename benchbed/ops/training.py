"""The epoch loop that every gradient-trained model shares."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from benchbed.base.settings import Params, search, setting
from benchbed.ops import device as devices

_BETA1, _EPSILON = 0.9, 1e-8
_POWERS = {"constant": 0, "linear": 1, "quadratic": 2}


class EpochParams(Params):
    """The settings of every model that trains in epochs."""

    epochs: int = setting(100, "The most epochs to train.", ge=1)
    validate_every: int = setting(1, "Epochs between validations.", ge=1)
    patience: int = setting(20, "Stop after this many epochs with no gain on validation.", ge=1)


class GradientParams(EpochParams):
    """The settings of the shared Adam loop."""

    lr: float = search(1e-3, "Adam's learning rate.", low=1e-4, high=1e-2, log=True, gt=0)
    batch_size: int = setting(1024, "Examples in a step.", ge=1)
    schedule: Literal["linear", "quadratic", "constant"] = setting(
        "linear", "How the rate falls to zero at `epochs`, if it does."
    )
    beta2: float = setting(0.99, "Adam's second-moment decay.", ge=0, lt=1)
    weight_decay: float = setting(0.0, "Decoupled weight decay, as in AdamW.", ge=0)


def train[B](
    parameters: Iterable[Tensor],
    batches: Callable[[], Iterable[B]],
    loss: Callable[[B], Tensor],
    steps_per_epoch: int,
    params: GradientParams,
) -> Iterator[float]:
    """Minimise `loss` with Adam, and yield each epoch's mean. Only that is read from the device."""
    optimizer = _Adam(parameters, params)
    for epoch in range(params.epochs):
        total: Tensor | float = 0.0
        steps = 0
        for batch in batches():
            value = loss(batch)
            # An epoch that is longer than announced must not take the rate below zero.
            progress = (epoch + min(steps / steps_per_epoch, 1)) / params.epochs
            optimizer.step(value, params.lr * (1 - progress) ** _POWERS[params.schedule])
            total, steps = total + value.detach(), steps + 1
        if not steps:
            raise ValueError(f"batches() gave no batch in epoch {epoch + 1}")
        yield float(total) / steps


class _Adam:
    """torch's fused AdamW, without its Optimizer class, which takes a second to import."""

    def __init__(self, parameters: Iterable[Tensor], params: GradientParams) -> None:
        self.params = params
        self.weights = list(dict.fromkeys(parameters))
        if not self.weights:
            raise ValueError("there are no parameters to train")
        self.states: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {}
        self.count, first = 0, self.weights[0]
        plain = first.dtype == torch.float32 and first.is_contiguous()
        self.one_table = len(self.weights) == 1 and plain and devices.has_kernels(first)
        # The fused kernel walks memory, so it cannot take a weight with gaps, such as a slice.
        self.fused = all(torch.empty_like(w).stride() == w.stride() for w in self.weights)

    def step(self, loss: Tensor, lr: float) -> None:
        """Like torch's, it leaves alone a weight that is frozen or that the loss misses."""
        free = [weight for weight in self.weights if weight.requires_grad]
        found = zip(free, torch.autograd.grad(loss, free, allow_unused=True), strict=True)
        grads = {weight: _laid_out_like(grad, weight) for weight, grad in found if grad is not None}
        if not grads:
            return
        for weight in grads.keys() - self.states.keys():
            count = weight.new_zeros((), dtype=torch.float32)
            self.states[weight] = torch.zeros_like(weight), torch.zeros_like(weight), count
        if self.one_table:
            self._step_in_kernel(grads[free[0]], lr)
        else:
            self._step_in_torch(grads, lr)
        # Neither kernel tells torch of its writes, and copies that are kept must learn of them.
        torch.autograd.graph.increment_version(list(grads))

    @torch.no_grad()
    def _step_in_torch(self, grads: dict[Tensor, Tensor], lr: float) -> None:
        means, squares, counts = map(list, zip(*map(self.states.__getitem__, grads), strict=True))
        adam(
            list(grads),
            list(grads.values()),
            means,
            squares,
            [],
            counts,
            fused=self.fused,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=_BETA1,
            beta2=self.params.beta2,
            lr=lr,
            weight_decay=self.params.weight_decay,
            eps=_EPSILON,
            maximize=False,
        )

    def _step_in_kernel(self, grad: Tensor, lr: float) -> None:
        """With few weights to update, most of torch's time goes to arranging the call."""
        self.count += 1
        beta2, unbias = self.params.beta2, math.sqrt(1 - self.params.beta2**self.count)
        rate = lr * unbias / (1 - _BETA1**self.count)
        factors = 1 - _BETA1, 1 - beta2, 1 - lr * self.params.weight_decay, rate, _EPSILON * unbias
        state = self.weights[0].detach(), grad, *self.states[self.weights[0]][:2]
        devices.launch("adam", *(t.flatten() for t in state), np.array(factors, np.float32))


def _laid_out_like(grad: Tensor, weight: Tensor) -> Tensor:
    grad = grad.to_dense() if grad.is_sparse else grad
    return grad if grad.stride() == weight.stride() else torch.empty_like(weight).copy_(grad)
