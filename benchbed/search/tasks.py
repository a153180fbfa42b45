"""The two pieces of work in a search. The same code does them under every executor."""

import traceback
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Literal

import torch

from benchbed.base.guard import DEBUG_HINT, outside_cause
from benchbed.data.split import Fold, Split
from benchbed.errors import BenchbedError
from benchbed.experiment.loop import (
    Epoch,
    OnEpoch,
    Result,
    Validation,
    execute,
    refit_and_test,
    validate,
)
from benchbed.experiment.run import Run
from benchbed.experiment.watching import watching
from benchbed.results.record import Search
from benchbed.search.pruning import Bar, Curve


@dataclass(frozen=True)
class Scored:
    score: float
    """The best on validation."""
    seconds: float
    curve: Curve = field(default_factory=dict)
    validation: Validation | None = None
    """None if the trial was pruned."""


@dataclass(frozen=True)
class Failed:
    reason: str
    trace: str = ""


@dataclass(frozen=True)
class Interrupted:
    """The task ended in a way that need not be its own doing."""

    reason: str
    cause: Literal["machine", "crash", "death"]
    """The machine's fault, the device's crash, or the worker's death."""
    trace: str = ""


type Reply = Scored | Result | Failed | Interrupted


def setback(error: Exception) -> Failed | Interrupted:
    """What an error means for a task. A bug in benchbed itself is raised again."""
    reason, trace = str(error).removesuffix(DEBUG_HINT), "".join(traceback.format_exception(error))
    if cause := outside_cause(error):
        return Interrupted(reason, cause, trace)
    if isinstance(error, BenchbedError):
        return Failed(reason, trace)
    raise error


def traced(trace: str) -> Exception | None:
    """A cause under which `--debug` prints the traceback of another process or command."""
    return Exception(f"in a trial or a test\n{trace}") if trace else None


class _Pruned(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Task(ABC):
    run: Run
    """Its benchmark has no test fold. A winner's test uses again what the trials built on it."""

    @property
    def bulk(self) -> tuple[object, ...]:
        """The parts that many tasks share, which a worker is sent only once."""
        return (self.run.benchmark,)

    def __call__(self, device: torch.device, on_epoch: OnEpoch | None = None) -> Reply:
        try:
            return self._do(replace(self.run, device=device), on_epoch)
        except Exception as error:
            return setback(error)

    @abstractmethod
    def _do(self, run: Run, on_epoch: OnEpoch | None) -> Reply: ...


@dataclass(frozen=True, eq=False)
class Trial(Task):
    """Fit one recipe and score it on validation."""

    bar: Bar
    name: str = "0"

    def _do(self, run: Run, on_epoch: OnEpoch | None) -> Scored:
        started = perf_counter()
        curve: Curve = {}

        def prune(epoch: Epoch) -> None:
            if epoch.score is not None:
                curve[epoch.number] = epoch.score
                if epoch.number < epoch.last and self.bar.stops(curve):
                    raise _Pruned

        try:
            _, validation = validate(run, watching(run, prune, on_epoch, self.name))
        except _Pruned:
            return Scored(max(curve.values()), perf_counter() - started, curve)
        return Scored(validation.valid[run.selects_on], perf_counter() - started, curve, validation)


@dataclass(frozen=True, eq=False)
class WinnerTest(Task):
    """Refit a search's winner up to the epoch that its trial chose, and test it, with one seed."""

    fold: Fold
    validation: Validation
    search: Search

    @property
    def bulk(self) -> tuple[object, ...]:
        return self.run.benchmark, self.fold

    def _do(self, run: Run, on_epoch: OnEpoch | None) -> Result:
        whole = replace(run.benchmark, split=Split(run.benchmark.split.valid, self.fold))
        watch = watching(run, lambda epoch: None, on_epoch)
        run = replace(run, benchmark=whole)
        if not run.refit:
            return execute(run, watch, self.search)[0]
        return refit_and_test(run, self.validation, watch, self.search)[0]
