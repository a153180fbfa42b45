"""`benchbed.run`: fit, test and record models on one dataset."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchbed.errors import BenchbedError, UserError
from benchbed.experiment.loop import Job, Outcome, run_job
from benchbed.experiment.planning import Names, plan_jobs
from benchbed.experiment.progress import progress_bar
from benchbed.experiment.recording import make_record, per_user_results
from benchbed.results.publish import publish
from benchbed.results.record import Record
from benchbed.results.store import save_record
from benchbed.serving.folder import require_replaceable
from benchbed.serving.saving import save_model
from benchbed.settings import spell
from benchbed.terminal import say


def run(
    models: Names,
    dataset: Any,
    *,
    protocol: Names = "full",
    similarity: Names = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    seeds: int = 1,
    refit: bool = True,
    device: str = "auto",
    out: str | Path = "leaderboards",
    save: str | Path | None = None,
    progress: bool = True,
    show: bool = False,
    on_record: Callable[[Record], None] = lambda record: None,
) -> list[Record]:
    """Run each model on a dataset (a name, a path or a DataFrame), and return the records.

    `settings` and `sweep` take the keys of `--set`. `save` is a folder for the fitted model, which
    `recommend` opens. `progress` reports on stderr, and `show` prints the boards. If a model
    fails, the others still run, and then its error is raised.
    """
    out = Path(out).expanduser()
    require_writable(out)
    if save is not None:
        save = Path(save).expanduser()
        _require_folder(save, f"Cannot save the model in {save}")
        require_replaceable(save)
    jobs = plan_jobs(
        models, dataset, protocol, similarity, preset, settings or {}, sweep or {}, seeds, device
    )
    if save and len(jobs) > 1:
        raise UserError(
            f"--save keeps one fitted model, and this command fits {len(jobs)}. "
            "Name one model, similarity and protocol, with no --sweep or --seeds."
        )
    if progress:
        for note in dict.fromkeys(note for job in jobs for note in _notes(job, preset)):
            say(note, "dim")
    records: list[Record] = []
    failures: list[BenchbedError] = []

    def run_one(job: Job) -> None:
        record, outcome = _run_and_store(job, refit, out, progress)
        records.append(record)
        on_record(record)
        if progress:
            say(_summary(record, job, sweep or {}, seeds))
        if save:
            save_model(save, outcome, record, dataset)
            if progress:
                say(f"Saved in {save}, for `benchbed recommend`.")

    try:
        for job in jobs:
            try:
                run_one(job)
            except BenchbedError as error:
                failures.append(error)
    finally:
        publish(out, records, show)
    if failures:
        failures[0].args = ("\n".join(dict.fromkeys(map(str, failures))),)
        raise failures[0]
    return records


def require_writable(out: Path) -> None:
    """Refuse an output folder now, rather than after the training."""
    _require_folder(out / "runs", f"Cannot write records to {out}")


def _require_folder(folder: Path, refusal: str) -> None:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UserError(f"{refusal}: {nearest} is not a writable folder.")


def _run_and_store(job: Job, refit: bool, out: Path, progress: bool) -> tuple[Record, Outcome]:
    with progress_bar(job, progress) as watch:
        outcome = run_job(job, refit, watch)
    record = make_record(outcome)
    save_record(out, record, per_user_results(outcome))
    return record, outcome


def _notes(job: Job, preset: str | None) -> list[str]:
    notes = list(job.bench.notes)
    if preset and not job.recipe.preset:
        notes.append(f"{job.recipe.combination.model.name} has no {preset} preset: using defaults.")
    return notes


def _summary(record: Record, job: Job, sweep: Mapping[str, Any], seeds: int) -> str:
    """This run's own figures: a board shows only the best settings of each model."""
    values = {
        "data": record.dataset_params,
        "protocol": record.protocol_params,
        "similarity": record.similarity_params or {},
    }
    words = [str(job.recipe.combination)]
    for key in sweep:
        scope, _, name = key.rpartition(".")
        if name in (owner := values.get(scope, record.params)):
            words.append(f"{name}={spell(owner[name])}")
    words += [f"seed {record.seed}"] * (seeds > 1)
    tested = "  ".join(f"{name} {record.test[name]:.4f}" for name in record.headline[:2])
    valid = f"valid {record.metric} {record.valid[record.metric]:.4f}"
    return f"{' '.join(words)}: test {tested}  ({valid})"
