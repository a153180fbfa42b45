"""Each row's best columns and nearest rows, with ties broken by hash rather than by position."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from benchbed.base.hashing import hash_pairs, mix, salt
from benchbed.errors import PluginError
from benchbed.ops import device as devices
from benchbed.ops.device import blocks
from benchbed.ops.sparse import CELLS_PER_ENTRY, Sparse

_TIES = salt("neighbour ties")


def top_k(
    scores: Tensor,
    k: int,
    row_hashes: Tensor,
    column_hashes: Tensor,
    seed: int,
    floor: float = -math.inf,
    excluded: Sparse | None = None,
) -> Tensor:
    """Each row's k best columns above `floor`, best first, padded with -1.

    Of equal scores, the one with the larger `hash_pairs(row, column, seed)` comes first.
    With `excluded`, its entries are left out, and a score of minus infinity only comes last.
    """
    shape = (*row_hashes.shape, *column_hashes.shape)
    if scores.shape != shape or (excluded is not None and excluded.shape != shape):
        raise ValueError(f"the hashes and exclusions do not fit scores of {tuple(scores.shape)}")
    row_keys = mix(row_hashes ^ seed)
    if not k or not scores.numel():
        return row_keys.new_full((len(scores), k), -1)
    if devices.has_kernels(scores):
        starts = torch.arange(len(scores) + 1) * scores.shape[1]
        return _top_in_rows(scores.flatten(), starts, k, row_keys, column_hashes, floor, excluded)
    if excluded is not None:
        scores = scores.clamp(min=torch.finfo(scores.dtype).min).contiguous()
        scores[excluded.rows, excluded.columns] = -math.inf
    values, columns = scores.topk(min(k + 1, scores.shape[1]))
    tied = ((values[:, 1:] == values[:, :-1]) & (values[:, 1:] > floor)).any(1).nonzero()[:, 0]
    by_hash = mix(row_keys[tied, None] + column_hashes).argsort(descending=True)
    by_score = scores[tied].gather(1, by_hash).argsort(descending=True, stable=True)
    columns[tied] = by_hash.gather(1, by_score[:, : columns.shape[1]])
    columns = columns.masked_fill(values <= floor, -1)[:, :k]
    return pad(columns, (0, k - columns.shape[1]), value=-1)


def _top_in_rows(
    scores: Tensor,
    starts: Tensor,
    k: int,
    row_keys: Tensor,
    hashes: Tensor,
    floor: float,
    excluded: Sparse | None = None,
) -> Tensor:
    """By the kernel, the places of the best in rows that lie end to end."""
    out, nothing = row_keys.new_empty(len(row_keys), k), row_keys.new_empty(0, dtype=torch.int32)
    mask = (nothing,) * 2 if excluded is None else (excluded.pattern.indptr, excluded.columns)
    rows = scores, starts, int(starts.diff().max())
    devices.launch("top_k", *rows, row_keys, hashes, float(floor), *mask, out)
    return out


def nearest(
    score: Callable[[Tensor], Tensor | Sparse], hashes: Tensor, k: int
) -> tuple[Tensor, Tensor]:
    """Each row's k best other rows of positive score, padded with -1, and their scores, or 0.

    `score` gives a block of rows against all rows, in a new tensor. With a `Sparse` in its place,
    the time follows the entries.
    """
    size, device = len(hashes), hashes.device
    # Made first: small results kept between large temporaries would fragment the heap.
    columns = torch.empty(size, min(k, size), dtype=torch.int64, device=device)
    values = torch.empty(columns.shape, device=device)
    everyone = torch.arange(size, device=device)
    for part in blocks(size, size, device):
        scores = checked_similarities(score, everyone[part], size, (Tensor, Sparse))
        if isinstance(scores, Sparse) and len(scores.values) * CELLS_PER_ENTRY > math.prod(
            scores.shape
        ):
            scores = scores.dense()
        choose = _best_entries if isinstance(scores, Sparse) else _best_cells
        columns[part], best = choose(scores, part, hashes, columns.shape[1])
        if best.requires_grad:
            values = values.to(best.dtype)
        values[part] = best
    return columns, values


def _best_cells(scores: Any, part: slice, hashes: Tensor, k: int) -> tuple[Tensor, Tensor]:
    ranked = scores.detach().to(torch.float32, copy=scores.requires_grad)
    ranked.diagonal(part.start).zero_()
    columns = top_k(ranked, k, hashes[part], hashes, _TIES, floor=0)
    return columns, scores.gather(1, columns.clamp(min=0)) * (columns >= 0)


def _best_entries(scores: Any, part: slice, hashes: Tensor, k: int) -> tuple[Tensor, Tensor]:
    rows, columns = scores.rows.long(), scores.columns.long()
    ranked = scores.values.detach().float() * (rows + part.start != columns)
    if devices.has_kernels(ranked) and len(ranked):
        starts, keys = scores.pattern.indptr.long(), mix(hashes[part] ^ _TIES)
        longest = min(k, int(scores.degrees.max()))
        places = _top_in_rows(ranked, starts, longest, keys, hashes[columns], floor=0)
        chosen = torch.where(places >= 0, places + starts[:-1, None], -1)
        return (
            pad(pad(columns, (0, 1), value=-1)[chosen], (0, k - longest), value=-1),
            pad(pad(scores.values, (0, 1))[chosen], (0, k - longest)),
        )
    order = hash_pairs(hashes[part][rows], hashes[columns], _TIES).argsort(descending=True)
    for key in (-ranked, rows):
        order = order[key[order].argsort(stable=True)]
    places = torch.arange(len(rows), device=rows.device) - scores.pattern.indptr[rows]
    kept = ((places < k) & (ranked[order] > 0)).nonzero()[:, 0]
    cells, chosen, shape = (rows[kept], places[kept]), order[kept], (scores.shape[0], k)
    return (
        columns.new_full(shape, -1).index_put_(cells, columns[chosen]),
        scores.values.new_zeros(shape).index_put_(cells, scores.values[chosen]),
    )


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


def checked_similarities(
    score: Callable[[Tensor], Any], block: Tensor, size: int, kinds: Any = Tensor
) -> Any:
    scores, owner = score(block), type(getattr(score, "__self__", score)).__name__
    if not isinstance(scores, kinds) or scores.shape != (len(block), size):
        got = tuple(scores.shape) if isinstance(scores, kinds) else type(scores).__name__
        raise PluginError(f"{owner}.score returned {got}, not a tensor of {(len(block), size)}.")
    values = (scores.values if isinstance(scores, Sparse) else scores).detach()
    if values.numel() and not all(bound.isfinite() for bound in values.aminmax()):
        raise PluginError(f"{owner}.score returned a similarity that is NaN or infinite.")
    return scores
