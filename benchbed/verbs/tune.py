"""`benchbed.tune`: search each model's settings, test the winners, and write the boards."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import groupby
from pathlib import Path
from typing import Any

from benchbed.base.guard import DEBUG_HINT
from benchbed.base.terminal import say, stderr, stdout
from benchbed.errors import BenchbedError
from benchbed.experiment.loop import OnEpoch
from benchbed.experiment.metric import MetricName
from benchbed.experiment.plan import Names, make_plan, require_count
from benchbed.experiment.run import Run
from benchbed.results.publish import publish
from benchbed.results.record import Record
from benchbed.results.store import load_records, require_writable
from benchbed.search.display import live_progress, show_lost_rows, show_plan, show_winners
from benchbed.search.executors import Executor, choose_executor
from benchbed.search.schedule import Deadline, take_turns
from benchbed.search.space import Space
from benchbed.search.study import open_study
from benchbed.search.tasks import Failed, traced
from benchbed.search.tuner import Tuner


def tune(
    models: Names = None,
    datasets: Any = None,
    *,
    trials: int = 50,
    protocol: Names = None,
    similarity: Names = None,
    metric: MetricName | None = None,
    settings: Mapping[str, Any] | None = None,
    seeds: int = 1,
    folds: int | None = None,
    timeout: str | float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    device: str = "auto",
    out: str | Path = "leaderboards",
    progress: bool = True,
    show: bool = False,
    on_record: Callable[[Record], None] = lambda record: None,
    on_epoch: OnEpoch | None = None,
) -> list[Record]:
    """Search each model's settings, or resume that search, and return the winners' records.

    What is not named is taken in full, but `loo` and `newusers` are taken only on request, or where
    a dataset is customarily used under one. `datasets` may hold names, paths and DataFrames, and
    `settings` takes the keys of `--set`. `progress` reports on stderr, and `show` prints the
    boards. If a study has no winner, the others still run, and then an error is raised.
    `on_epoch` is given each epoch of each trial and refit, so it allows no workers or scheduler.
    """
    for option, count in (("trials", trials), ("seeds", seeds), ("workers", workers)):
        if count is not None:
            require_count(option, count)
    out, deadline = Path(out).expanduser(), Deadline(timeout)
    require_writable(out)
    records: list[Record] = []
    failures: list[Failed] = []
    with closing(choose_executor(device, workers, scheduler, on_epoch)) as executor:
        plan = make_plan(
            "tune",
            models,
            datasets,
            protocol,
            similarity,
            settings=settings,
            metric=metric,
            folds=folds,
            check=Space,
        )
        by_dataset, skipped = _smallest_first(plan.runs), plan.skip_lines()
        # Each dataset is let go when its studies end, and with it what was built on its data.
        del plan
        if show or progress:
            show_plan(by_dataset, skipped, trials, stdout if show and dry_run else stderr)
        while by_dataset and not dry_run:
            budgets = dict.fromkeys(by_dataset.pop(0), (trials, seeds))
            tuners = search(budgets, executor, deadline, out, progress, show, on_record)
            records += _records(tuners)
            failures += [failure for tuner in tuners for failure in tuner.failures]
            unfinished = (t.done < t.budget or t.study.wants_longer() for t in tuners)
            if deadline.passed() and (by_dataset or any(unfinished)):
                if progress:
                    say("Out of time. The same command goes on from here.", "yellow")
                break
    raise_failures(failures)
    return records


def search(
    budgets: Mapping[Run, tuple[int, int]],
    executor: Executor,
    deadline: Deadline,
    out: Path,
    progress: bool,
    show: bool = False,
    on_record: Callable[[Record], None] = lambda record: None,
) -> list[Tuner]:
    """Take one dataset's studies, each with its trials and seeds, to their winners' records."""
    with ExitStack() as stack:
        tuners = []
        for run, (trials, seeds) in budgets.items():
            study = stack.enter_context(open_study(run, out))
            tuners.append(Tuner(study, study.space.budget(trials), seeds, out))
        stack.callback(_publish, tuners, out, show, progress, on_record)
        on_change = stack.enter_context(live_progress(tuners, deadline, executor.size, progress))
        take_turns(tuners, executor, load_records(out), deadline, on_change)
    executor.forget_data()
    return tuners


def raise_failures(failures: Sequence[Failed]) -> None:
    if failures:
        reasons = "\n".join(dict.fromkeys(failure.reason for failure in failures))
        traces = "\n".join(dict.fromkeys(failure.trace for failure in failures if failure.trace))
        raise BenchbedError(reasons + DEBUG_HINT * bool(traces)) from traced(traces)


def _smallest_first(runs: Sequence[Run]) -> list[list[Run]]:
    by_dataset = [list(own) for _, own in groupby(runs, lambda run: run.benchmark.dataset)]
    return sorted(by_dataset, key=lambda own: own[0].benchmark.data.interactions)


def _records(tuners: Sequence[Tuner]) -> list[Record]:
    return [tuner.records[seed] for tuner in tuners for seed in sorted(tuner.records)]


def _publish(
    tuners: Sequence[Tuner],
    out: Path,
    show: bool,
    progress: bool,
    on_record: Callable[[Record], None],
) -> None:
    records = _records(tuners)
    if progress:
        show_winners(tuners)
    boards = publish(out, records, show, progress)
    if progress:
        show_lost_rows(tuners, boards)
    for record in records:
        on_record(record)
