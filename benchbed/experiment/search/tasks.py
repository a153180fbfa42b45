"""The two pieces of work in a search. The same code does them inline, in a pool and on Dask."""

from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Literal

import numpy as np
import torch

from benchbed.data.split import Fold, Split
from benchbed.errors import BenchbedError
from benchbed.experiment.bench import Bench
from benchbed.experiment.loop import Choice, Job, Step, refit_and_test, select
from benchbed.experiment.recipe import Recipe
from benchbed.experiment.recording import make_record, per_user_results
from benchbed.experiment.search.pruning import Curve, falls_behind
from benchbed.results.record import Record, Search


@dataclass(frozen=True)
class Scored:
    state: Literal["complete", "pruned"]
    score: float
    """The best on validation."""
    seconds: float
    curve: Curve = field(default_factory=dict)
    choice: Choice | None = None
    """Of a complete trial."""


@dataclass(frozen=True)
class Tested:
    record: Record
    per_user: dict[str, np.ndarray]


@dataclass(frozen=True)
class Failed:
    reason: str


Result = Scored | Tested | Failed


class _Pruned(Exception):
    pass


def without_test(bench: Bench) -> Bench:
    """A bench for trials: where the test fold was, it has the validation fold again."""
    return replace(bench, split=Split(bench.split.valid, bench.split.valid))


@dataclass(frozen=True, eq=False)
class Trial:
    """Fit one recipe and score it on validation."""

    bench: Bench
    recipe: Recipe
    metric: str
    medians: Curve

    @property
    def bulk(self) -> tuple[object, ...]:
        """The parts that many tasks share, which a worker is sent only once."""
        return (self.bench,)

    def __call__(self, device: torch.device) -> Result:
        started = perf_counter()
        curve: Curve = {}

        def watch(step: Step) -> None:
            if step.score is not None:
                curve[step.epoch] = step.score
                if step.epoch < step.epochs and falls_behind(curve, self.medians):
                    raise _Pruned

        try:
            _, choice = select(Job(self.bench, self.recipe, device, metric=self.metric), watch)
        except _Pruned:
            return Scored("pruned", max(curve.values()), perf_counter() - started, curve)
        except BenchbedError as error:
            return Failed(str(error))
        return Scored(
            "complete", choice.valid[self.metric], perf_counter() - started, curve, choice
        )


@dataclass(frozen=True, eq=False)
class Final:
    """Refit a search's winner up to the epoch that its trial chose, and test it, with one seed."""

    bench: Bench
    """The trials' own, so that what they built on it is used again."""
    test: Fold
    recipe: Recipe
    metric: str
    seed: int
    search: Search
    choice: Choice

    @property
    def bulk(self) -> tuple[object, ...]:
        return self.bench, self.test

    def __call__(self, device: torch.device) -> Result:
        bench = replace(self.bench, split=Split(self.bench.split.valid, self.test))
        job = Job(bench, self.recipe, device, self.seed, self.metric)
        try:
            outcome = refit_and_test(job, self.choice)
        except BenchbedError as error:
            return Failed(str(error))
        return Tested(make_record(outcome, self.search), per_user_results(outcome))


Task = Trial | Final
