"""Non-negative elastic-net regression of every column on the others."""

import torch
from torch import Tensor

from benchbed.ops import device as devices


def nonnegative_elastic_net(
    gram: Tensor, l1: float, l2: float, sweeps: int, tolerance: float
) -> Tensor:
    """Row j minimises wᵀGw/2 − G_j·w + l1 Σw + l2 ‖w‖²/2, with w ≥ 0 and w_j = 0.

    Coordinate descent: a row is done once a sweep moves none of its weights by over `tolerance`.
    """
    weights = torch.zeros_like(gram)
    if devices.has_kernels(gram):
        from benchbed.ops import kernels

        kernels.launch(
            kernels.elastic_net, gram, float(l1), float(l2), sweeps, float(tolerance), weights
        )
        return weights
    running = gram.new_ones(len(gram))
    for _ in range(sweeps):
        moved = torch.zeros_like(running)
        for i, column in enumerate(gram):
            old = weights[:, i]
            new = (column - weights @ column + column[i] * old - l1).clamp_(min=0) / (
                column[i] + l2
            )
            new[i] = 0
            step = (new - old) * running
            old += step
            moved = torch.maximum(moved, step.abs())
        running *= moved > tolerance
        if not running.any():
            break
    return weights
