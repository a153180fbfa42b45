"""One entrant's way through a search: its trials, and then its winner's tests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from benchbed.errors import BenchbedError
from benchbed.experiment.bench import Bench
from benchbed.experiment.loop import Choice
from benchbed.experiment.search.study import Study
from benchbed.experiment.search.tasks import Failed, Final, Result, Scored, Task, Tested, Trial
from benchbed.results.record import Record
from benchbed.results.store import save_record


@dataclass(eq=False)
class Course:
    study: Study
    bench: Bench
    """The entrant's, without its test fold."""
    budget: int
    seeds: int
    out: Path

    def __post_init__(self) -> None:
        self.done = len(self.study.finished)
        self.records: dict[int, Record] = {}
        """The winner's, by seed."""
        self.failures: list[str] = []
        self._running: dict[Task, int] = {}
        self._untested: list[int] | None = None

    @property
    def begun(self) -> int:
        return self.done + sum(isinstance(task, Trial) for task in self._running)

    @property
    def ended(self) -> bool:
        return self._untested == [] and not self._running

    @property
    def trial_seconds(self) -> float | None:
        times = [t.user_attrs["seconds"] for t in self.study.finished if "seconds" in t.user_attrs]
        return mean(times) if times else None

    def next_trial(self) -> Trial | None:
        """None if the sampled settings contradict each other, which fails that trial at once."""
        trial, entrant = self.study.begin(), self.study.entrant
        try:
            recipe = entrant.recipe(trial.params)
        except BenchbedError as error:
            self._finish_trial(trial.number, Failed(str(error)))
            return None
        medians = self.study.medians() if trial.number else {}
        task = Trial(self.bench, recipe, entrant.metric, medians)
        self._running[task] = trial.number
        return task

    def close_trials(self, stored: Sequence[Record], early: bool) -> None:
        """Settle the winner if the trials are over. Its records may be among `stored` already."""
        if self._untested is not None or self._running or (self.done < self.budget and not early):
            return
        self._untested = []
        if self.study.best is None:
            self.failures += [self._why_all_failed()] if self.done else []
            return
        summary = self.study.summary()
        mine = {record.seed: record for record in stored if record.search == summary}
        self.records = {seed: mine[seed] for seed in range(self.seeds) if seed in mine}
        self._untested = [seed for seed in range(self.seeds) if seed not in mine]

    def next_final(self) -> Final | None:
        best, entrant = self.study.best if self._untested else None, self.study.entrant
        if best is None or not self._untested:
            return None
        seed, recipe = self._untested.pop(0), entrant.recipe(best.params)
        test, choice = entrant.bench.split.test, Choice(**best.user_attrs["choice"])
        task = Final(self.bench, test, recipe, entrant.metric, seed, self.study.summary(), choice)
        self._running[task] = seed
        return task

    def take(self, task: Task, result: Result) -> None:
        number = self._running.pop(task)
        if isinstance(result, Tested):
            save_record(self.out, result.record, result.per_user)
            self.records[number] = result.record
        elif isinstance(task, Final) and isinstance(result, Failed):
            self.failures.append(f"{self.study.entrant}: the winner's test failed. {result.reason}")
        else:
            self._finish_trial(number, result)

    def _finish_trial(self, number: int, result: Scored | Failed) -> None:
        self.study.finish(number, result)
        self.done += 1

    def _why_all_failed(self) -> str:
        reasons = Counter(trial.user_attrs.get("error", "") for trial in self.study.finished)
        return (
            f"{self.study.entrant}: every trial failed. {reasons.most_common(1)[0][0]}\n"
            f"  To run them again unchanged, delete {self.study.path}"
        )
