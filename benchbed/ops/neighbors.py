"""Each row's nearest rows, found in blocks, with ties broken by hash."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from benchbed.errors import PluginError
from benchbed.hashing import salt
from benchbed.ops.device import blocks
from benchbed.ops.topk import top_k

_TIES = salt("neighbour ties")


def nearest(score: Callable[[Tensor], Tensor], hashes: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Each row's k best other rows of positive score, padded with -1, and their scores.

    `score` gives a block of rows against all rows, in a new tensor.
    """
    size, device = len(hashes), hashes.device
    everyone, columns, values = torch.arange(size, device=device), [], []
    for part in blocks(size, size, device):
        scores = checked_similarities(score, everyone[part], size).float()
        scores.diagonal(part.start).zero_()
        columns.append(top_k(scores, min(k, size), hashes[part], hashes, _TIES, floor=0))
        values.append(scores.gather(1, columns[-1].clamp(min=0)))
    return torch.cat(columns), torch.cat(values)


def nearest_by_attributes(similarity: Any, codes: Tensor, hashes: Tensor, k: int) -> Tensor:
    """Each user's k most similar others, best first. Tensors are on the CPU, and k < users.

    Only distinct rows of attributes are compared, and the best are then expanded to users.
    """
    distinct, group_of, counts = codes.unique(dim=0, return_inverse=True, return_counts=True)
    similarity.fit(distinct.clone(), counts.clone())
    members = group_of.argsort(stable=True).split(counts.tolist())
    groups = torch.arange(len(distinct), device=codes.device)
    found = codes.new_empty(len(codes), k)
    for part in blocks(len(groups), len(groups), codes.device):
        scores = checked_similarities(similarity.score, groups[part], len(groups))
        # Rounding makes equal similarities tie, whatever order their terms were added in.
        scores = scores.double().round(decimals=9)
        best, best_groups = scores.topk(min(k + 1, len(groups)))
        enough = (counts[best_groups].cumsum(1) <= k).sum(1, keepdim=True)
        reached = scores >= best.gather(1, enough)
        for own, group_scores, near in zip(members[part], scores, reached, strict=True):
            others = torch.cat([members[group] for group in near.nonzero()[:, 0].tolist()])
            for some in blocks(len(own), len(others), codes.device):
                users = own[some]
                rivals = torch.where(
                    users[:, None] == others, -math.inf, group_scores[group_of[others]]
                )
                found[users] = others[top_k(rivals, k, hashes[users], hashes[others], _TIES)]
    return found


def checked_similarities(score: Callable[[Tensor], Tensor], block: Tensor, size: int) -> Tensor:
    scores, owner = score(block), type(getattr(score, "__self__", score)).__name__
    if not isinstance(scores, Tensor) or scores.shape != (len(block), size):
        got = tuple(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
        raise PluginError(f"{owner}.score returned {got}, not a tensor of {(len(block), size)}.")
    if not all(bound.isfinite() for bound in scores.aminmax()):
        raise PluginError(f"{owner}.score returned a similarity that is NaN or infinite.")
    return scores
