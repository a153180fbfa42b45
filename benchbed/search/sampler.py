"""Which trials a study starts: near the best so far, and further off as the study goes on."""

from collections.abc import Mapping, Sequence

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from benchbed.search.axis import Axis, Point
from benchbed.search.pruning import Bar, Curve, gains_to_come, least_scores
from benchbed.search.surface import expected_gains

_NEAR_CANDIDATES, _FAR_CANDIDATES, _FAR_EVERY = 200, 4, 6
_REMEMBERED, _EARLY_TRIALS = 24, 10
# These are shares of an axis.
_FIRST_REACH, _REACH_PER_TRIAL, _REACH_PER_GAIN, _MOST_REACH = 0.1, 0.01, 2, 0.5
_OTHER_CHOICE = 0.3
# These are shares of the best score.
_FLAT, _CLOSE, _FAILURE = 0.002, 0.1, 0.5
_PRICE = 0.004
"""What a trial must earn for each doubling of a count. Else a search drifts to the widest model."""


class Sampler:
    """Its answers depend on the trials alone, and on no clock, so a resume changes none."""

    def __init__(self, axes: Mapping[str, Axis], start: Point) -> None:
        self._keys, self._axes, self._start = list(axes), list(axes.values()), start
        self._ordered = np.array([axis.ordered for axis in self._axes], bool)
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
        """What the trial must reach: the best score, and the price of being larger."""
        if not any(self._complete.values()):
            return Bar()
        place, scores = self._place(trial), np.array([self._scores[n] for n in self._complete])
        larger = self._doublings(place[None]) - self._doublings(self._complete_places())
        best = float(scores.max())
        aim = max(best, float(np.max(scores + _PRICE * abs(best) * larger)))
        return Bar(best, least_scores(*self._curves_around(place), aim))

    def ask(self, trials: Sequence[FrozenTrial]) -> Point:
        """A point that none of these trials has, finished or not. One must be left."""
        # One generator for the whole study would repeat its first draws after a resume.
        random = np.random.default_rng(len(trials))
        tried = [trial.params for trial in trials]
        candidates = self._ranked(trials, random)
        while True:
            for place in candidates:
                values = map(Axis.at, self._axes, place, strict=True)
                point = dict(zip(self._keys, values, strict=True))
                if point not in tried:
                    return point
            candidates = self._anywhere(1, random)

    def _ranked(self, trials: Sequence[FrozenTrial], random: np.random.Generator) -> np.ndarray:
        """Some places, the most promising first."""
        count, losses = len(trials), self._losses(trials)
        ended = losses[[*self._scores, *self._failed]]
        if (len(ended) > 2 or self._failed) and np.ptp(ended) < _FLAT:
            # Nothing that was tried makes a difference, or all of it failed.
            return self._anywhere(1, random)
        places = np.array([self._place(trial) for trial in trials])
        priced = losses + _PRICE * self._doublings(places)
        best = min(self._scores, key=lambda number: priced[number], default=0)
        if count % _FAR_EVERY:
            # The poorer the defaults prove, the less reason there is to stay near anything.
            reach = _FIRST_REACH + _REACH_PER_TRIAL * count + _REACH_PER_GAIN * losses[0]
            new = self._near(places[best], min(reach, _MOST_REACH), random)
        else:
            new = self._anywhere(_FAR_CANDIDATES, random)
        # The best trials and the latest are enough, and keep a long study's proposals quick.
        order = np.argsort(priced, kind="stable")
        kept = np.union1d(order[:_REMEMBERED], np.arange(count)[-_REMEMBERED:])
        # The logarithm keeps a few hopeless trials from hiding the differences among good ones.
        known, heights = places[kept], -np.log1p((priced[kept] - priced.min()) / _CLOSE)
        gains = expected_gains(self._gaps(known, known), self._gaps(new, known), heights, random)
        # Time is taken to grow as the root of each count, since only some counts cost any.
        larger = self._doublings(new) - self._doublings(places[[best]])
        costs = larger / 2
        if count >= _EARLY_TRIALS:
            # Little is left to gain by now, and a leap in size can outlast all the other trials.
            costs += 2 * np.maximum(larger, 0)
        return new[np.argsort(-gains / 2**costs, kind="stable")]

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
        reaches = np.array([max(reach, 1 / a.size) if a.ordered else 1 for a in self._axes])
        # A little is let over each end, so that the end itself can be tried.
        low, high = np.maximum(centre - reaches, -0.05), np.minimum(centre + reaches, 1.05)
        return self._snapped(np.where(moved, random.uniform(low, high, shape), centre))

    def _anywhere(self, count: int, random: np.random.Generator) -> np.ndarray:
        return self._snapped(random.random((count, len(self._axes))))

    def _snapped(self, places: np.ndarray) -> np.ndarray:
        return np.column_stack([axis.snapped(places[:, i]) for i, axis in enumerate(self._axes)])

    def _doublings(self, places: np.ndarray) -> np.ndarray:
        """Each place's size, as the binary logarithm of the product of its counts."""
        counts = [axis.counts(places[:, i]) for i, axis in enumerate(self._axes)]
        return np.asarray(np.log2(counts).sum(0))

    def _place(self, trial: FrozenTrial) -> np.ndarray:
        if trial.number not in self._places:
            values = map((self._start | trial.params).get, self._keys)
            self._places[trial.number] = np.array(
                [*map(Axis.place, self._axes, values, strict=True)]
            )
        return self._places[trial.number]

    def _complete_places(self) -> np.ndarray:
        return np.array([self._places[n] for n in self._complete]).reshape(-1, len(self._axes))

    def _gaps(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Squared, for each pair and axis. Choices with no order are all equally far apart."""
        gaps = some[:, None] - others
        return np.where(self._ordered, gaps, (gaps != 0) * _OTHER_CHOICE) ** 2

    def _curves_around(self, place: np.ndarray) -> tuple[list[Curve], np.ndarray]:
        """The complete trials' curves, and how far each trial is from a place."""
        distances = np.sqrt(self._gaps(place[None], self._complete_places())[0].sum(1))
        return list(self._complete.values()), distances
