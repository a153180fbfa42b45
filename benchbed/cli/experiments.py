"""The commands that fit and test models."""

from pathlib import Path
from typing import Annotated

import typer

import benchbed
from benchbed.cli.options import (
    DEFAULT_OUT,
    Code,
    Device,
    Folds,
    Json,
    Models,
    Out,
    Protocols,
    Seeds,
    Set,
    Tuned,
    key_values,
)
from benchbed.cli.output import reserved_stdout
from benchbed.errors import BenchbedError
lazy from benchbed.base.settings import comma_list

Timeout = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Start no trial after this long, such as 90s, 45m or 2h."),
]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Run trials in N local processes.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run trials on a Dask cluster.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the plan, and stop.")]


def run(
    models: Models,
    dataset: Annotated[str, typer.Argument(help="A dataset's name, or the path of your own data.")],
    protocol: Protocols = None,
    similarity: Annotated[
        str | None, typer.Option(metavar="NAMES", help="Similarities, for the models that use one.")
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Start from a named set of settings, such as paper."),
    ] = None,
    tuned: Tuned = False,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Measure this metric too, as in recall@5, and choose epochs by it."
        ),
    ] = None,
    settings: Set = None,
    sweep: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B,C", help="Run once with each value.")
    ] = None,
    seeds: Seeds = 1,
    folds: Folds = None,
    refit: Annotated[
        bool, typer.Option(help="Fit again on train and validation before the test.")
    ] = True,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save the fitted model here, for `recommend`."),
    ] = None,
    device: Device = "auto",
    out: Out = DEFAULT_OUT,
    json: Json = False,
) -> None:
    """Fit and test models on a dataset, and print their board."""
    values = key_values(settings)
    swept = {key: comma_list(text) for key, text in key_values(sweep, "--sweep").items()}
    with reserved_stdout(json) as emit:
        benchbed.run(
            models,
            dataset,
            protocol=protocol,
            similarity=similarity,
            preset=preset,
            metric=metric,
            tuned=tuned,
            settings=values,
            sweep=swept,
            seeds=seeds,
            folds=folds,
            refit=refit,
            device=device,
            out=out,
            save=save,
            show=not json,
            on_record=lambda record: emit(record.model_dump_json()),
        )


def tune(
    models: Models = "all",
    datasets: Annotated[
        str,
        typer.Argument(
            help="Datasets' names or paths. `all` means those on this machine, or else demo."
        ),
    ] = "all",
    trials: Annotated[
        int,
        typer.Option(
            min=1,
            metavar="N",
            help="The trials of each search, counting those that it has already made.",
        ),
    ] = 50,
    protocol: Protocols = None,
    similarity: Annotated[
        str, typer.Option(metavar="NAMES", help="Similarities, for the models that use one.")
    ] = "all",
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Choose by this metric, and not the protocol's main one."
        ),
    ] = None,
    settings: Set = None,
    seeds: Seeds = 1,
    folds: Folds = None,
    timeout: Timeout = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
    device: Device = "auto",
    out: Out = DEFAULT_OUT,
    json: Json = False,
) -> None:
    """Search settings on validation, test the winners, and print their boards."""
    values = key_values(settings)
    with reserved_stdout(json) as emit:
        benchbed.tune(
            models,
            datasets,
            trials=trials,
            protocol=protocol,
            similarity=similarity,
            metric=metric,
            settings=values,
            seeds=seeds,
            folds=folds,
            timeout=timeout,
            workers=workers,
            scheduler=scheduler,
            dry_run=dry_run,
            device=device,
            out=out,
            show=not json,
            on_record=lambda record: emit(record.model_dump_json()),
        )


def paper(
    file: Annotated[
        Path, typer.Argument(metavar="FILE.toml", help="The paper's datasets, models and budget.")
    ] = Path("paper.toml"),
    ours: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Set this model against all those of the file."),
    ] = None,
    to: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write here, and not to a folder named after the file."),
    ] = None,
    init: Annotated[
        bool, typer.Option("--init", help="Write an example file that runs on demo, and stop.")
    ] = False,
    dry_run: DryRun = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    timeout: Timeout = None,
    device: Device = "auto",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder of records, in place of the file's `out`."),
    ] = None,
    json: Json = False,
) -> None:
    """Run what a paper's file still lacks, and write its experiments section."""
    with reserved_stdout(json) as emit:
        benchbed.paper(
            file,
            ours=ours,
            to=to,
            init=init,
            dry_run=dry_run,
            workers=workers,
            scheduler=scheduler,
            timeout=timeout,
            device=device,
            out=out,
            show=not json,
            on_record=lambda record: emit(record.model_dump_json()),
        )


def reproduce(
    record: Annotated[Path, typer.Argument(help="A record's JSON file, or its id in OUT/runs.")],
    dataset: Annotated[
        str | None, typer.Option(metavar="PATH", help="Where the data is, if it is your own.")
    ] = None,
    model: Code = None,
    similarity: Code = None,
    protocol: Code = None,
    metric: Code = None,
    settings: Set = None,
    tolerance: Annotated[
        float | None,
        typer.Option(min=0, metavar="X", help="The largest difference allowed in any metric."),
    ] = None,
    device: Device = "auto",
    out: Out = DEFAULT_OUT,
    json: Json = False,
) -> None:
    """Run a record again, and show how its figures, versions and data differ."""
    values = key_values(settings)
    with reserved_stdout(json) as emit:
        found = benchbed.reproduce(
            record,
            dataset=dataset,
            model=model,
            similarity=similarity,
            protocol=protocol,
            metric=metric,
            settings=values,
            tolerance=tolerance,
            device=device,
            out=out,
            show=not json,
        )
        emit(found.repeated.model_dump_json())
    if not found.agrees:
        raise BenchbedError(found.verdict)
