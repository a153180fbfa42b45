"""Ranking among all items or among sampled ones, in blocks that bound the memory."""

import numpy as np
import torch
from scipy.sparse import csr_array

from benchbed.base.hashing import hash_pairs, salt
from benchbed.data.trainset import TrainSet
from benchbed.evaluation.scorer import Scorer
from benchbed.ops.device import blocks
from benchbed.ops.neighbors import top_k
from benchbed.ops.sampling import Unseen
from benchbed.ops.sparse import Sparse

_TIES = salt("ranking ties")
# A sparse product with a block of users is a third faster in whole strips of this many.
_STRIP = 64


def top_unseen(scorer: Scorer, known: TrainSet, users: np.ndarray, k: int) -> np.ndarray:
    """Each user's k best items outside `known`, padded with -1."""
    device = scorer.device
    seen, (user_hashes, item_hashes) = known.sparse(device), known.hashes(device)
    everyone = torch.tensor(users, device=device)
    lists = everyone.new_empty(len(users), k, dtype=torch.int64)
    for block in blocks(len(users), known.n_items, device, multiple=_STRIP):
        some = everyone[block]
        scores = scorer.scores(some)
        lists[block] = top_k(
            scores, k, user_hashes[some], item_hashes, _TIES, scorer.floor, seen[some]
        )
    return lists.cpu().numpy()


def place_among(
    scorer: Scorer, users: np.ndarray, targets: np.ndarray, negatives: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many of each user's negatives score above the target, and how many equal to it."""
    device = scorer.device
    everyone = torch.tensor(users, device=device)
    candidates = torch.tensor(np.column_stack([negatives, targets]), device=device).long()
    # In item order, a candidate's place says nothing about which is the target.
    candidates, origin = candidates.sort(1)
    is_target = origin == negatives.shape[1]
    places = []
    for block in blocks(len(users), scorer.n_items, device):
        items, target = candidates[block], is_target[block]
        scores = scorer.candidate_scores(everyone[block], items.clamp(min=0))
        own, rival = scores[target][:, None], (items >= 0) & ~target
        places.append(torch.stack([(rival & (scores > own)), (rival & (scores == own))]).sum(2))
    above, equal = torch.cat(places, 1).cpu().numpy()
    return above, equal


def sample_negatives(seen: csr_array, user_hashes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """`count` distinct unseen items for each user, uniformly; all of them, then -1, if fewer."""
    cpu = torch.device("cpu")
    unseen = Unseen(Sparse.from_scipy(seen, cpu))
    available = unseen.counts.numpy()
    ranks = np.empty((count, len(available)), np.int32)
    # Floyd's algorithm, for all users at once: it draws a uniform subset with no retries.
    for step in range(count):
        highest = np.maximum(available - count, 0) + step
        drawn = hash_pairs(user_hashes, np.int64(step), seed) % (highest + 1)
        ranks[step] = np.where((ranks[:step] == drawn.astype(np.int32)).any(0), highest, drawn)
    users = torch.arange(len(available), device=cpu)
    items = unseen.nth(users, torch.tensor(ranks.T.copy(), dtype=torch.int64, device=cpu)).numpy()
    return np.where(available[:, None] > ranks.T, items, -1).astype(np.int32)
