"""When a trial is given up: once it cannot be expected to end above the best one.

Early scores alone mislead, since both a low rate and a high one that decays start behind and may
end ahead. So a trial is expected to gain what the complete trials with the nearest settings did.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

type Curve = dict[int, float]
"""The validation score at each epoch that was validated."""

_NEIGHBORS = 4
_WARM_UP_SHARE = 0.1
_SURPRISE = 0.2
"""The share of the best score by which a trial a whole axis away may outgain its neighbours."""


@dataclass(frozen=True)
class Bar:
    """It travels with a trial, so a worker needs no storage to prune by."""

    best: float = 0.0
    least: Curve = field(default_factory=dict)
    """The score at each epoch from which the trial may still reach the best."""

    def stops(self, curve: Curve) -> bool:
        """Never a trial that has beaten the best already, since a pruned one cannot win."""
        latest = max(curve)
        behind = latest in self.least and curve[latest] < self.least[latest]
        return behind and max(curve.values()) <= self.best


def gains_to_come(curves: Sequence[Curve], distances: np.ndarray) -> Curve:
    """What the nearest complete trials still gained after each epoch. Nearer ones count more."""
    gains: dict[int, list[tuple[float, float]]] = {}
    for near in np.argsort(distances, kind="stable")[:_NEIGHBORS]:
        peak, weight = -np.inf, (distances[near] + 0.01) ** -3
        for epoch, score in sorted(curves[near].items(), reverse=True):
            peak = max(peak, score)
            gains.setdefault(epoch, []).append((peak - score, weight))
    return {
        epoch: float(sum(gain * weight for gain, weight in own) / sum(weight for _, weight in own))
        for epoch, own in gains.items()
    }


def least_scores(curves: Sequence[Curve], distances: np.ndarray, aim: float) -> Curve:
    """The scores from which a trial may still reach `aim`.

    They are lower the less is known: early on, far from every complete trial, and with few of them.
    """
    gains, least = gains_to_come(curves, distances), {}
    last, distance = max(gains, default=0), float(distances.min(initial=1))
    for epoch, gain in gains.items():
        if _WARM_UP_SHARE * last <= epoch < last:
            surprise = _SURPRISE * abs(aim) * math.sqrt((1 - epoch / last) / len(curves))
            least[epoch] = aim - gain - distance * (gain + surprise)
    return least
