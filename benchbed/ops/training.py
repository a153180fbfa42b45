"""The epoch loop that every gradient-trained model shares."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from benchbed.ops import device as devices
from benchbed.settings import Params, search, setting

B = TypeVar("B")
_BETA1, _EPSILON = 0.9, 1e-8


class EpochParams(Params):
    """The settings of every model that trains in epochs."""

    epochs: int = setting(100, "The most epochs to train.", ge=1)
    validate_every: int = setting(1, "Epochs between validations.", ge=1)
    patience: int = setting(20, "Stop after this many epochs with no gain on validation.", ge=1)


class GradientParams(EpochParams):
    """The settings of the shared Adam loop."""

    lr: float = search(1e-3, "Adam's learning rate.", low=1e-4, high=1e-2, log=True, gt=0)
    batch_size: int = setting(1024, "Examples in a step.", ge=1)
    schedule: Literal["linear", "constant"] = setting(
        "linear", "Whether the rate falls to zero at `epochs`."
    )
    beta2: float = setting(0.99, "Adam's second-moment decay.", ge=0, lt=1)
    weight_decay: float = setting(0.0, "Decoupled weight decay, as in AdamW.", ge=0)


def train(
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
        for step, batch in enumerate(batches()):
            value = loss(batch)
            progress = (epoch + step / steps_per_epoch) / params.epochs
            optimizer.step(value, params.lr * (1 - progress * (params.schedule == "linear")))
            total, steps = total + value.detach(), step + 1
        yield float(total) / steps


class _Adam:
    """torch's fused Adam, without its Optimizer class, which takes a second to import."""

    def __init__(self, parameters: Iterable[Tensor], params: GradientParams) -> None:
        self.params = params
        self.weights = [weight for weight in parameters if weight.requires_grad]
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        self.steps = [weight.new_zeros((), dtype=torch.float32) for weight in self.weights]
        self.count, first = 0, self.weights[0]
        plain = first.dtype == torch.float32 and first.is_contiguous()
        self.one_table = len(self.weights) == 1 and plain and devices.has_kernels(first)

    def step(self, loss: Tensor, lr: float) -> None:
        grads = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        self.count += 1
        if self.one_table:
            self._step_in_kernel(grads[0], lr)
            return
        with torch.no_grad():
            adam(
                self.weights,
                # The fused kernel walks memory, so a gradient must be laid out like its weight.
                [_laid_out_like(*pair) for pair in zip(grads, self.weights, strict=True)],
                self.means,
                self.squares,
                [],
                self.steps,
                fused=True,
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
        from benchbed.ops import kernels

        beta2, unbias = self.params.beta2, math.sqrt(1 - self.params.beta2**self.count)
        rate = lr * unbias / (1 - _BETA1**self.count)
        factors = 1 - _BETA1, 1 - beta2, 1 - lr * self.params.weight_decay, rate, _EPSILON * unbias
        state = self.weights[0].detach(), grad, self.means[0], self.squares[0]
        kernels.launch(kernels.adam, *(t.flatten() for t in state), np.array(factors, np.float32))


def _laid_out_like(grad: Tensor, weight: Tensor) -> Tensor:
    return grad if grad.stride() == weight.stride() else torch.empty_like(weight).copy_(grad)
