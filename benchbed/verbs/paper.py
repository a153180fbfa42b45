"""`benchbed.paper`: run what a paper's file still lacks, and write its experiments section."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path

from benchbed import registry
from benchbed.base.files import write_atomically
from benchbed.base.terminal import counted, plain, say, stderr, stdout
from benchbed.errors import BenchbedError, UserError
from benchbed.experiment.loop import execute
from benchbed.experiment.plan import require_count
from benchbed.experiment.progress import progress_bar, result_line
from benchbed.manuscript.citations import citations_of
from benchbed.manuscript.findings import Findings
from benchbed.manuscript.lineup import Lineup, make_lineup, with_ours
from benchbed.manuscript.outline import Outline, read_outline
from benchbed.manuscript.wanted import Wanted
from benchbed.manuscript.writing import require_paper_folder, write_paper
from benchbed.ops.device import choose_device
from benchbed.results.publish import publish
from benchbed.results.record import Record
from benchbed.results.render import print_tables
from benchbed.results.store import load_records, require_writable, save_record
from benchbed.search.executors import Executor, choose_executor
from benchbed.search.schedule import Deadline
from benchbed.search.tasks import Failed
from benchbed.verbs.tune import raise_failures, search


def paper(
    file: str | Path = "paper.toml",
    *,
    ours: str | None = None,
    to: str | Path | None = None,
    init: bool = False,
    dry_run: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout: str | float | None = None,
    device: str = "auto",
    out: str | Path | None = None,
    progress: bool = True,
    show: bool = False,
    on_record: Callable[[Record], None] = lambda record: None,
) -> Path:
    """Run what the records lack of a paper's file, write the paper, and return its folder.

    `ours` sets a model against all those of the file. `init` writes an example file instead, and
    returns that. `progress` reports on stderr, and `show` prints the main table. `on_record` is
    given each record that the paper is made from. If a model fails, the paper is written without
    it, and then an error is raised.
    """
    file = Path(file).expanduser()
    if init:
        return _write_example(file, progress)
    outline, deadline = read_outline(file), Deadline(timeout)
    folder = file.with_suffix("")
    if ours is not None:
        # The file's own paper stays as it is.
        outline, folder = with_ours(outline, ours), Path(f"{folder.name}-ours")
    out, folder = Path(out or outline.out).expanduser(), Path(to or folder).expanduser()
    if workers is not None:
        require_count("workers", workers)
    require_writable(out)
    require_paper_folder(folder)
    with closing(choose_executor(device, workers, scheduler)) as executor:
        lineups = _lineups(outline)
        citations = citations_of(_plugins(outline, lineups))
        if show or progress:
            records, console = load_records(out), stdout if show and dry_run else stderr
            for line in (line for one in lineups for line in _plan(one, out, records)):
                console.print(plain(line), soft_wrap=True)
        if dry_run:
            return folder
        work, findings = _Work(executor, deadline, device, out, progress), Findings()
        # Each dataset is let go when its turn is over, and with it what was built on its data.
        while lineups:
            work.complete(lineups[0])
            findings.add(lineups.pop(0), out, load_records(out))
    if findings.metrics:
        write_paper(findings, citations, folder)
        for record in findings.records:
            on_record(record)
        if show:
            print_tables([findings.main.table()])
    if progress:
        _conclude(findings, folder, deadline, show)
    raise_failures(work.failures)
    return folder


@dataclass(frozen=True)
class _Work:
    executor: Executor
    deadline: Deadline
    device: str
    out: Path
    progress: bool
    failures: list[Failed] = field(default_factory=list)

    def complete(self, lineup: Lineup) -> None:
        out, records = self.out, load_records(self.out)
        self._run([wanted for wanted in lineup.models if not wanted.trials])
        budgets = {
            run: (wanted.trials, wanted.seeds)
            for wanted in lineup.models
            if wanted.trials
            for run in wanted.missing(records)
        }
        if budgets and not self.deadline.passed():
            for tuner in search(budgets, self.executor, self.deadline, out, self.progress):
                self.failures.extend(tuner.failures)
        sweeps = lineup.sweeps(out, load_records(out))
        self._run([point for points in sweeps.values() for point in points])

    def _run(self, models: Sequence[Wanted]) -> None:
        """Those that need no search, in this process."""
        stored, made = load_records(self.out), []
        try:
            for wanted in models:
                for run in wanted.missing(stored):
                    if self.deadline.passed():
                        return
                    run = replace(run, device=choose_device(self.device))
                    try:
                        with progress_bar(run.title, self.progress, run.selects_on) as on_epoch:
                            result = execute(run, on_epoch)[0]
                    except BenchbedError as error:
                        self.failures.append(Failed(f"{run}: {error}"))
                        break
                    save_record(self.out, result.record, result.per_user)
                    made.append(result.record)
                    if self.progress:
                        say(result_line(str(run), result.record, wanted.seeds))
        finally:
            publish(self.out, made, show=False, notes=self.progress)


def _lineups(outline: Outline) -> list[Lineup]:
    lineups = [make_lineup(outline, dataset) for dataset in outline.datasets]
    names = [(one.benchmark.dataset, str(one.benchmark.changed)) for one in lineups]
    for dataset, _ in (name for name in names if names.count(name) > 1):
        raise UserError(f"Two of the paper's datasets are called {dataset}. Rename or remove one.")
    return lineups


def _plugins(outline: Outline, lineups: Sequence[Lineup]) -> Iterator[registry.Entry]:
    for dataset, lineup in zip(outline.datasets, lineups, strict=True):
        if lineup.benchmark.dataset_origin:
            yield registry.resolve("dataset", dataset.name)
        yield from (entry for wanted in lineup.models for entry in wanted.runs[0].plugins)


def _plan(lineup: Lineup, out: Path, records: Sequence[Record]) -> Iterator[str]:
    statuses = [(wanted.label, wanted.status(records)) for wanted in lineup.models]
    known = lineup.sweeps(out, records)
    for key, values in lineup.swept.items():
        assert lineup.ours
        runs = len(values) * lineup.ours.seeds * len(lineup.ours.runs)
        runs = sum(len(point.missing(records)) for point in known[key]) if known else runs
        statuses.append((f"sweep of {key}", counted(runs, "run") if runs else "done"))
    benchmark, width = lineup.benchmark, max(len(label) for label, _ in statuses)
    yield f"{benchmark.dataset}, {benchmark.protocol_entry.name}"
    yield from (f"  {label:{width}}  {status}" for label, status in statuses)
    yield from lineup.notes


def _conclude(findings: Findings, folder: Path, deadline: Deadline, shown: bool) -> None:
    for warning in [] if shown else findings.main.warnings():
        say(warning, "yellow")
    if findings.lacking:
        why = " Out of time." * deadline.passed()
        say(f"Unfinished: {'; '.join(findings.lacking)}.{why} The same command goes on.", "yellow")
    if findings.metrics:
        main = shlex.quote(str(folder / "main.tex"))
        say(f"Wrote {folder / 'index.html'}. For the PDF: latexmk -pdf -cd {main}")


def _write_example(file: Path, progress: bool) -> Path:
    if os.path.lexists(file):
        raise UserError(f"{file} exists, so it will not be overwritten. Name another file.")
    write_atomically(
        file, files("benchbed.manuscript").joinpath("templates/paper.toml").read_bytes()
    )
    if progress:
        say(f"Wrote {file}. Run it with: benchbed paper {shlex.quote(str(file))}")
    return file
