"""Which trials a study starts: near the best so far, and further off as the study goes on."""

from collections.abc import Mapping, Sequence

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from benchbed.search.axis import Axis, Point
from benchbed.search.pruning import Bar, Curve, gains_to_come, make_bar
from benchbed.search.surface import expected_gains

# Lengths are shares of an axis.
_FIRST_REACH, _REACH_PER_TRIAL, _REACH_PER_GAIN = 0.1, 0.01, 2
_OTHER_CHOICE = 0.3
_NEAR_CANDIDATES, _FAR_CANDIDATES, _FAR_EVERY = 200, 20, 6
_REMEMBERED = 24
_COST = 0.5
# These are shares of the best score.
_FLAT, _CLOSE, _FAILURE = 0.002, 0.1, 0.5


class Sampler:
    """Its answers depend on the trials alone, and on no clock, so a resume changes none."""

    def __init__(self, axes: Mapping[str, Axis], start: Point) -> None:
        self._axes, self._start = axes, start
        self._ordered = np.array([axis.ordered for axis in axes.values()], bool)
        self._places: dict[int, np.ndarray] = {}
        self._scores: dict[int, float] = {}
        """By trial. A pruned one has the score that it was heading for."""
        self._complete: dict[int, Curve] = {}
        self._failed: set[int] = set()

    def tell(self, trial: FrozenTrial) -> None:
        """Take in a finished trial."""
        curve, place = trial.intermediate_values, self._place(trial)
        if trial.value is None:
            self._failed.add(trial.number)
        elif trial.state == TrialState.COMPLETE:
            self._scores[trial.number], self._complete[trial.number] = trial.value, curve
        else:
            latest, gains = max(curve), gains_to_come(*self._curves_around(place))
            self._scores[trial.number] = max(trial.value, curve[latest] + gains.get(latest, 0))

    def bar(self, trial: FrozenTrial) -> Bar:
        best = max((self._scores[number] for number in self._complete), default=0)
        return make_bar(*self._curves_around(self._place(trial)), best)

    def ask(self, trials: Sequence[FrozenTrial]) -> Point:
        """A point that none of these trials has, finished or not. One must be left."""
        # One generator for the whole study would repeat its first draws after a resume.
        random = np.random.default_rng(len(trials))
        tried = [trial.params for trial in trials]
        candidates = self._ranked(trials, random)
        while True:
            for places in candidates:
                point = {
                    key: axis.at(p)
                    for (key, axis), p in zip(self._axes.items(), places, strict=True)
                }
                if point not in tried:
                    return point
            candidates = self._anywhere(1, random)

    def _ranked(self, trials: Sequence[FrozenTrial], random: np.random.Generator) -> np.ndarray:
        """Some places, the most promising first."""
        losses = self._losses(trials)
        ended = losses[[*self._scores, *self._failed]]
        if (len(ended) > 2 or self._failed) and np.ptp(ended) < _FLAT:
            # Nothing that was tried makes a difference, or all of it failed.
            return self._anywhere(1, random)
        places, order = (
            np.array([self._place(t) for t in trials]),
            np.argsort(losses, kind="stable"),
        )
        if len(trials) % _FAR_EVERY:
            # The poorer the defaults prove, the less reason there is to stay near anything.
            reach = _FIRST_REACH + _REACH_PER_TRIAL * len(trials) + _REACH_PER_GAIN * losses[0]
            new = self._near(places[order[0]], min(reach, 0.5), random)
        else:
            new = self._anywhere(_FAR_CANDIDATES, random)
        # The best trials and the latest are enough, and keep a long study's proposals quick.
        kept = np.union1d(order[:_REMEMBERED], np.arange(len(trials))[-_REMEMBERED:])
        # The logarithm keeps a few hopeless trials from hiding the differences among good ones.
        known, heights = places[kept], -np.log1p(losses[kept] / _CLOSE)
        gains = expected_gains(self._gaps(known, known), self._gaps(new, known), heights, random)
        sizes = np.prod([a.amounts(p) for a, p in zip(self._axes.values(), new.T, strict=True)], 0)
        return new[np.argsort(-gains / sizes**_COST, kind="stable")]

    def _losses(self, trials: Sequence[FrozenTrial]) -> np.ndarray:
        """How far each trial is below the best, as a share of it."""
        scores = np.array(list(self._scores.values()) or [0.0])
        known = (scores.max() - scores) / (abs(scores.max()) or np.ptp(scores) or 1)
        # A running trial counts as a middling one, which sends the other workers elsewhere.
        losses = np.full(len(trials), np.median(known))
        losses[list(self._scores)] = known
        losses[list(self._failed)] = max(known.max(), _FAILURE)
        return losses

    def _near(self, centre: np.ndarray, reach: float, random: np.random.Generator) -> np.ndarray:
        """Places that differ from `centre` on about half of the axes."""
        shape = _NEAR_CANDIDATES, len(centre)
        moved = random.random(shape) < 0.5
        moved[np.arange(shape[0]), random.integers(shape[1], size=shape[0])] = True
        reaches = np.array(
            [max(reach, 1 / a.size) if a.ordered else 1 for a in self._axes.values()]
        )
        # A little is let over each end, so that the end itself can be tried.
        low, high = np.maximum(centre - reaches, -0.05), np.minimum(centre + reaches, 1.05)
        return self._snapped(np.where(moved, random.uniform(low, high, shape), centre))

    def _anywhere(self, count: int, random: np.random.Generator) -> np.ndarray:
        return self._snapped(random.random((count, len(self._axes))))

    def _snapped(self, places: np.ndarray) -> np.ndarray:
        axes = self._axes.values()
        return np.column_stack([a.snapped(p) for a, p in zip(axes, places.T, strict=True)])

    def _place(self, trial: FrozenTrial) -> np.ndarray:
        if trial.number not in self._places:
            point = self._start | trial.params
            self._places[trial.number] = np.array(
                [a.place(point[k]) for k, a in self._axes.items()]
            )
        return self._places[trial.number]

    def _gaps(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Squared, for each pair and axis. Choices with no order are all equally far apart."""
        gaps = some[:, None] - others
        return np.where(self._ordered, gaps, (gaps != 0) * _OTHER_CHOICE) ** 2

    def _curves_around(self, place: np.ndarray) -> tuple[list[Curve], np.ndarray]:
        """The complete trials' curves, and how far each trial is from a place."""
        places = np.array([self._places[number] for number in self._complete])
        gaps = self._gaps(place[None], places.reshape(len(places), len(place)))
        return list(self._complete.values()), np.sqrt(gaps[0].sum(1))
