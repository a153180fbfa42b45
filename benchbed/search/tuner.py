"""Handing out one study's tasks: its trials, its winner's longer fits, and then its tests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, mode

from benchbed.base.guard import DEBUG_HINT
from benchbed.errors import BenchbedError
from benchbed.experiment.loop import Result
from benchbed.experiment.recipe import Recipe
from benchbed.experiment.run import Run
from benchbed.results.record import Record
from benchbed.results.rows import is_superseded
from benchbed.results.store import save_record
from benchbed.search.pruning import Bar
from benchbed.search.study import Study
from benchbed.search.tasks import Failed, Interrupted, Reply, Scored, Task, Trial, WinnerTest

_CONTROL = -1
"""In place of a trial's number: the best trial, run again to see whether the device works."""
_LONGER = -2
"""In place of a trial's number: the best trial, with twice the epochs."""
_MOST_SUSPECTS = 5


@dataclass(eq=False)
class Tuner:
    study: Study
    budget: int
    seeds: int
    out: Path

    def __post_init__(self) -> None:
        self.done = len(self.study.finished)
        self.records: dict[int, Record] = {}
        """The winner's, by seed."""
        self.failures: list[Failed] = []
        self._running: dict[Task, int] = {}
        self._untested: list[int] | None = None
        self._traces: dict[str, str] = {}
        """For `--debug`, by the reason of a trial that failed in this command."""
        self._mishaps: Counter[tuple[type, int]] = Counter()
        self._suspects: dict[int, Failed] = {}
        """Trials that crashed the device twice. They fail only once another shows that it works."""

    @property
    def begun(self) -> int:
        running = (isinstance(task, Trial) and n != _CONTROL for task, n in self._running.items())
        return self.done + len(self._suspects) + sum(running)

    @property
    def wants_trial(self) -> bool:
        if self._suspects and self.study.best:
            return _CONTROL not in (*self._suspects, *self._running.values())
        if self.begun < self.budget:
            return len(self._suspects) < _MOST_SUSPECTS
        return self._untested is None and not self._running and self.study.wants_longer()

    @property
    def ended(self) -> bool:
        return self._untested == [] and not self._running

    @property
    def trial_seconds(self) -> float | None:
        times = [t.user_attrs["seconds"] for t in self.study.finished if "seconds" in t.user_attrs]
        return mean(times) if times else None

    @property
    def closing_seconds(self) -> float | None:
        """For the tests, and a longer fit if one is due. They run whole, unlike a pruned trial."""
        if not (best := self.study.best) or "seconds" not in best.user_attrs:
            return None
        fits = self.seeds - len(self.records)
        if self.done >= self.budget and self._untested is None and self.study.wants_longer():
            fits = 2 * (fits + 1)
        return fits * float(best.user_attrs["seconds"]) * 2 ** len(self.study.longer_fits(best))

    def next_trial(self) -> Trial | None:
        """None if the sampled settings contradict each other, which fails that trial at once."""
        study, doublings = self.study, 0
        if self._suspects and (trial := study.best):
            number, bar = _CONTROL, Bar()
        elif self.begun >= self.budget and (trial := study.best):
            number, bar, doublings = _LONGER, Bar(), len(study.longer_fits(trial)) + 1
        else:
            trial = study.ask()
            number, bar = trial.number, study.bar(trial)
        try:
            recipe = study.space.recipe(trial.params, doublings)
        except BenchbedError as error:
            self._finish_trial(number, Failed(str(error).removesuffix(DEBUG_HINT)))
            return None
        name = str(trial.number) + f" at {2**doublings} times the epochs" * bool(doublings)
        task = Trial(self._run(recipe), bar, name)
        self._running[task] = number
        return task

    def close_trials(self, stored: Sequence[Record], early: bool) -> None:
        """Settle the winner if the trials are over. Its records may be among `stored` already."""
        if self._untested is not None or self._running or (self.wants_trial and not early):
            return
        self._untested = []
        if self._suspects and not self.wants_trial:
            crash = next(iter(self._suspects.values()))
            self._fail(
                f"the device keeps crashing. {crash.reason}\n"
                "  These trials stay unfinished, and the same command runs them again.",
                crash.trace,
            )
            return
        if self.study.best is None:
            if self.done:
                self._fail_for_all_trials()
            return
        study, summary = self.study, self.study.summary()
        # After an edit is undone, only a new test tells the board which code is the latest.
        winners = (r for r in stored if summary.is_same(r.search) and study.run.is_tested_as(r))
        mine = {r.seed: r for r in winners if not is_superseded(r, stored)}
        self.records = {seed: mine[seed] for seed in range(self.seeds) if seed in mine}
        self._untested = [seed for seed in range(self.seeds) if seed not in mine]

    def next_test(self) -> WinnerTest | None:
        study = self.study
        if not self._untested or not (winner := study.winner):
            return None
        seed, (recipe, validation) = self._untested.pop(0), study.best_fit(winner)
        run = self._run(recipe, seed)
        task = WinnerTest(run, study.run.benchmark.split.test, validation, study.summary())
        self._running[task] = seed
        return task

    def take(self, task: Task, result: Reply) -> None:
        number = self._running.pop(task)
        if isinstance(result, Interrupted):
            # The first death or crash may be the doing of another process, or of an earlier task.
            self._mishaps[type(task), number] += result.cause != "machine"
            if self._mishaps[type(task), number] < 2:
                self._put_back(task, number)
                return
            cause, result = result.cause, Failed(result.reason, result.trace)
            if cause == "crash" and isinstance(task, Trial):
                self._suspects[number] = result
                return
        if isinstance(result, Result):
            save_record(self.out, result.record, result.per_user)
            self.records[number] = result.record
        elif isinstance(task, WinnerTest) and isinstance(result, Failed):
            self._fail(f"the winner's test failed. {result.reason}", result.trace)
        elif number != _CONTROL:
            self._finish_trial(number, result)
        if number == _CONTROL or isinstance(result, Scored):
            del self._mishaps[Trial, _CONTROL]
            self._suspects.pop(_CONTROL, None)
            while self._suspects:
                self._finish_trial(*self._suspects.popitem())

    def _run(self, recipe: Recipe, seed: int = 0) -> Run:
        run = self.study.run
        return replace(run, benchmark=run.benchmark.without_test, recipe=recipe, seed=seed)

    def _put_back(self, task: Task, number: int) -> None:
        if isinstance(task, WinnerTest):
            self._untested = [number, *(self._untested or ())]
        elif number not in (_CONTROL, _LONGER):
            self.study.put_back(number)

    def _finish_trial(self, number: int, result: Scored | Failed) -> None:
        if number == _LONGER:
            self.study.tell_longer(result)
            del self._mishaps[Trial, _LONGER]
            return
        self.study.tell(number, result)
        self.done += 1
        if isinstance(result, Failed):
            self._traces.setdefault(result.reason, result.trace)

    def _fail(self, reason: str, trace: str) -> None:
        self.failures.append(Failed(f"{self.study.run}: {reason}", trace))

    def _fail_for_all_trials(self) -> None:
        reason = mode(trial.user_attrs.get("error", "") for trial in self.study.finished)
        self._fail(
            f"every trial failed. {reason}\n"
            f"  To run them again unchanged, delete {self.study.path}",
            self._traces.get(reason, ""),
        )
