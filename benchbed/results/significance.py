"""Paired tests over users."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchbed.errors import UserError
from benchbed.results.rows import Runs
from benchbed.results.store import USER_COLUMNS, read_per_user

LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class UserScores:
    users: np.ndarray
    activity: np.ndarray
    values: np.ndarray
    """Each user's metric, averaged over seeds."""

    def require_same_users(self, other: "UserScores") -> None:
        if not np.array_equal(self.users, other.users):
            raise UserError("The per-user results of one board do not cover the same users.")


@dataclass(frozen=True)
class Difference:
    """A mean difference with its 95% confidence interval. One user alone gives no test."""

    mean: float
    low: float | None = None
    high: float | None = None
    p: float | None = None


def user_scores(out: Path, runs: Runs, metric: str) -> UserScores | None:
    """None for a metric that is not stored by user, as coverage is not."""
    seeds: list[UserScores] = []
    for record in runs.records:
        arrays = read_per_user(out, record, *USER_COLUMNS, metric)
        if len(arrays) <= len(USER_COLUMNS):
            return None
        seeds.append(UserScores(*arrays.values()))
        seeds[0].require_same_users(seeds[-1])
    values = np.array([seed.values for seed in seeds], np.float64).mean(axis=0)
    return UserScores(seeds[0].users, seeds[0].activity, values)


def paired_test(first: np.ndarray, second: np.ndarray) -> Difference:
    """A two-sided paired t-test of `first - second`."""
    # Not scipy.stats, whose import alone takes longer than a large board.
    from scipy.special import stdtr, stdtrit

    gaps = first - second
    mean, freedom = float(gaps.mean()), len(gaps) - 1
    if not freedom:
        return Difference(mean)
    error = float(gaps.std(ddof=1)) / math.sqrt(len(gaps))
    if not error:
        return Difference(mean, mean, mean, 0.0 if mean else 1.0)
    margin = error * float(stdtrit(freedom, 1 - LEVEL / 2))
    p = 2 * float(stdtr(freedom, -abs(mean) / error))
    return Difference(mean, mean - margin, mean + margin, p)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down correction. A None is a test that was not made, and stays None."""
    ascending = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ascending):
        highest = max(highest, min(1.0, p * (len(ascending) - rank)))
        corrected[index] = highest
    return corrected
