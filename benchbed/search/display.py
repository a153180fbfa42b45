"""What a search shows: its plan, and then its progress."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from time import monotonic

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table

from benchbed.base.terminal import counted, plain, say, stderr
from benchbed.experiment.progress import result_line
from benchbed.experiment.run import Run
from benchbed.results.board import Board
from benchbed.results.table import edge_notes
from benchbed.search.schedule import Deadline
from benchbed.search.space import Space
from benchbed.search.tuner import Tuner

_LOG_SECONDS = 60


def show_plan(
    by_dataset: Sequence[Sequence[Run]], skipped: Sequence[str], trials: int, console: Console
) -> None:
    for runs in by_dataset:
        benchmark, budgets = runs[0].benchmark, {run: Space(run).budget(trials) for run in runs}
        title = f"{benchmark.dataset}: {benchmark.data.interactions:,} interactions, "
        console.print(
            plain(title + counted(sum(budgets.values()), "trial"), "bold"), soft_wrap=True
        )
        console.print(_grid({run: str(budget) for run, budget in budgets.items()}))
    for line in skipped:
        console.print(plain(line, "yellow"), soft_wrap=True)


def _grid(cells: Mapping[Run, str], rows: slice = slice(None)) -> Table:
    """A row for each model and a column for each protocol."""
    metrics = {run.protocol: run.selects_on for run in cells}
    table = Table(box=None, header_style="dim")
    table.add_column(overflow="fold")
    for protocol, metric in metrics.items():
        table.add_column(plain(f"{protocol} ({metric})"), justify="right", overflow="fold")
    texts = {(run.title, run.protocol): text for run, text in cells.items()}
    for name in list(dict.fromkeys(name for name, _ in texts))[rows]:
        table.add_row(plain(name), *(texts.get((name, protocol), "-") for protocol in metrics))
    return table


class _Progress:
    def __init__(self, tuners: Sequence[Tuner], deadline: Deadline, workers: Callable[[], int]):
        self.tuners, self.deadline, self.workers = tuners, deadline, workers
        self.latest = tuners[0]
        self.closing: dict[Tuner, float | None] = {}
        """Noted on each change, since the thread that draws must not settle recipes."""

    def count(self) -> str:
        done = sum(min(tuner.done, tuner.budget) for tuner in self.tuners)
        total = sum(tuner.budget for tuner in self.tuners)
        return (
            f"{self.tuners[0].study.run.benchmark.dataset}: {done:,} of {counted(total, 'trial')}"
        )

    def headline(self) -> str:
        left = self._seconds_left()
        return self.count() + ("" if left is None else f", about {_spell_duration(left)} left")

    def page(self) -> Group:
        """The rows around `latest`, as many as the terminal has room for."""
        names = list(dict.fromkeys(c.study.run.title for c in self.tuners))
        height = max(1, stderr.height - 3)
        first = names.index(self.latest.study.run.title) // height * height
        cells = {tuner.study.run: _status(tuner) for tuner in self.tuners}
        return Group(plain(self.headline(), "bold"), _grid(cells, slice(first, first + height)))

    def _seconds_left(self) -> float | None:
        """Studies that have not been timed yet count as the mean of the others."""
        times = {tuner: tuner.trial_seconds for tuner in self.tuners}
        known = [seconds for seconds in times.values() if seconds is not None]
        if not known:
            return None
        trials = tests = 0.0
        for tuner, seconds in times.items():
            if not tuner.ended:
                each = seconds or sum(known) / len(known)
                trials += each * max(0, tuner.budget - tuner.done)
                tests += self.closing.get(tuner) or each * (tuner.seeds - len(tuner.records))
        workers = max(1, self.workers())
        return min(trials / workers, max(0, self.deadline.left())) + tests / workers


def _spell_duration(seconds: float) -> str:
    hours, rest = divmod(round(max(seconds, 0)), 3600)
    return f"{hours}h{rest // 60:02}m" if hours else f"{rest // 60}m{rest % 60:02}s"


def _status(tuner: Tuner) -> str:
    best = tuner.study.best
    score = f"{best.value:.4f}" if best else "failed" if tuner.done else ""
    return f"{tuner.done}/{tuner.budget} {score:>7}"


def _result(tuner: Tuner) -> str:
    states = [trial.state.name for trial in tuner.study.finished]
    counts = {"pruned": states.count("PRUNED"), "failed": states.count("FAIL")}
    parts = [f"{tuner.done}/{counted(max(tuner.done, tuner.budget), 'trial')}"]
    parts += [f"{count} {word}" for word, count in counts.items() if count]
    if best := tuner.study.best:
        parts.append(f"best valid {tuner.study.run.selects_on} {best.value:.4f}")
    longer = []
    if winner := tuner.study.winner:
        longer = tuner.study.longer_fits(winner)
        for doublings, score in enumerate(tuner.study.longer_scores(winner), 1):
            outcome = "failed" if score is None else f"{score:.4f}"
            parts.append(f"{outcome} with {2**doublings} times the epochs")
    line = f"{tuner.study.run}: {', '.join(parts)}"
    line += "".join(f"\n  That failure: {fit['error']}" for fit in longer if "error" in fit)
    # Where all failed, the command's error gives the reason.
    if best and counts["failed"]:
        first = tuner.study.finished[states.index("FAIL")]
        line += f"\n  First failure: {first.user_attrs.get('error', '')}"
    return line


def show_winners(tuners: Sequence[Tuner]) -> None:
    for tuner in tuners:
        for _, record in sorted(tuner.records.items()):
            say(result_line(str(tuner.study.run), record, tuner.seeds))
        for note in edge_notes([(str(tuner.study.run), r) for r in tuner.records.values()]):
            say(note, "yellow")


def show_lost_rows(tuners: Sequence[Tuner], boards: Sequence[Board]) -> None:
    """Say which winners the boards do not show, and why."""
    for tuner in tuners:
        record = next(iter(tuner.records.values()), None)
        rows = (row for board in boards for row in board.rows)
        row = next((row for row in rows if any(record in r.records for r in row.candidates)), None)
        if not (record and record.search and row) or record.search in (
            r.search for r in row.records
        ):
            continue
        larger = row.tried > record.search.trials
        owner = f"a larger search ({counted(row.tried, 'trial')})" if larger else "another search"
        say(f"{tuner.study.run}: the board's row is from {owner}, not this one.", "yellow")


@contextmanager
def live_progress(
    tuners: Sequence[Tuner], deadline: Deadline, workers: Callable[[], int], shown: bool
) -> Iterator[Callable[[Tuner], None]]:
    """A table that follows the search; in a log, a line each minute. Call it on each change."""
    if not shown:
        yield lambda tuner: None
        return
    progress = _Progress(tuners, deadline, workers)
    for note in dict.fromkeys(note for tuner in tuners for note in tuner.study.run.benchmark.notes):
        say(note, "dim")
    for tuner in tuners:
        if changed := tuner.study.changed:
            say(f"{tuner.study.run}: new study, as its {' and '.join(changed)} changed.")
    if any(tuner.done for tuner in tuners):
        say(f"Resuming {progress.count()} are done.")
    animated = stderr.is_interactive or stderr.is_jupyter
    logged = monotonic()

    def on_change(tuner: Tuner) -> None:
        nonlocal logged
        progress.latest, progress.closing[tuner] = tuner, tuner.closing_seconds
        if tuner.ended:
            say(_result(tuner))
        elif not animated and monotonic() - logged >= _LOG_SECONDS:
            say(progress.headline())
            logged = monotonic()

    live = Live(
        get_renderable=progress.page,
        console=stderr,
        transient=True,
        refresh_per_second=1,
        redirect_stdout=False,
    )
    with live if animated else nullcontext():
        yield on_change
