"""What a run shows on stderr while it works."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from benchbed.base.settings import spell
from benchbed.base.terminal import plain, stderr
from benchbed.experiment.loop import Epoch, OnEpoch
from benchbed.results.convergence import has_converged
from benchbed.results.record import Record


@contextmanager
def progress_bar(title: str, shown: bool = True, metric: str = "") -> Iterator[OnEpoch]:
    """A live bar with the loss and the validation score. It is gone when the run ends."""
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=16),
        TextColumn("{task.fields[status]}", markup=False),
        TimeElapsedColumn(),
        console=stderr,
        transient=True,
        refresh_per_second=4,
        disable=not (shown and (stderr.is_terminal or stderr.is_jupyter)),
    )
    task = progress.add_task(plain(title).plain, total=None, status="fitting")
    score = ""

    def on_epoch(epoch: Epoch) -> None:
        nonlocal score
        if epoch.score is not None:
            score = f"  valid {metric} {epoch.score:.4f}"
        stage = "refit" if epoch.refit else "epoch"
        status = f"{stage} {epoch.number}/{epoch.last}  loss {epoch.loss:.4f}{score}"
        # One step is left for the evaluation, so that the clock does not stop.
        progress.update(task, completed=epoch.number, total=epoch.last + 1, status=status)

    with progress:
        yield on_epoch


def result_line(title: str, record: Record, seeds: int, sweep: Iterable[str] = ()) -> str:
    """This run's own figures: a board shows only the best settings of each model."""
    values = {
        "data": record.dataset_params,
        "protocol": record.protocol_params,
        "similarity": record.similarity_params or {},
    }
    words = [title]
    for key in sweep:
        scope, _, name = key.rpartition(".")
        if name in (owner := values.get(scope, record.params)):
            words.append(f"{name}={spell(owner[name])}")
    words += [f"seed {record.seed}"] * (seeds > 1)
    shown = dict.fromkeys(filter(None, [record.asked_metric, *record.headline[:2]]))
    tested = "  ".join(f"{name} {record.test[name]:.4f}" for name in shown)
    valid = f"valid {record.metric} {record.valid[record.metric]:.4f}"
    if has_converged([record]) is False:
        valid += "; not converged: set more epochs"
    return f"{' '.join(words)}: test {tested}  ({valid})"
