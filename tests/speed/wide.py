"""Times whole runs of many models: `python -m tests.speed.wide DATASET [MODELS]`.

DATASET may be `scale:1` for generated data of MovieLens 20M's shape, or `scale:0.1` for a tenth.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from benchbed import registry
from benchbed.experiment.settings_types import settings_type
from tests.speed.measure import measure, print_header, print_row

BENCHBED = [sys.executable, "-m", "benchbed"]


def dataset_arguments(name):
    if not name.startswith("scale:"):
        return [name]
    generator = Path(__file__).resolve().with_name("long_tail.py")
    return [f"{generator}:LongTail", "--set", f"data.share={name.removeprefix('scale:')}"]


def time_models(names, dataset, options, folder):
    print_header("Model", "Protocol", "Command, s", "Train, s", "Rank, s", "Peak GB", "Test")
    for protocol in options.protocol.split(","):
        for name in names:
            command = [*BENCHBED, "run", name, *dataset, "--protocol", protocol, "--json"]
            if (
                options.epochs
                and "epochs" in settings_type(registry.resolve("model", name)).model_fields
            ):
                command += ["--set", f"epochs={options.epochs}"]
            finished = measure(command, options.threads, folder)
            if finished.status:
                print_row(name, protocol, finished.err.strip().rpartition("\n")[2], "", "", "", "")
                continue
            record = json.loads(finished.out)
            seconds = finished.seconds, record["seconds"]["train"], record["seconds"]["evaluate"]
            tested = ", ".join(f"{m} {record['test'][m]:.4f}" for m in record["headline"][:2])
            print_row(
                name,
                protocol,
                *(f"{s:.3g}" for s in seconds),
                f"{finished.peak_mb / 1e3:.1f}",
                tested,
            )


def time_commands(dataset, options, folder):
    print_header("Command", "Seconds", "Peak GB")
    for words in (
        ["--help"],
        ["list"],
        ["data", *dataset],
        ["run", "pop", *dataset],
        ["run", "itemknn", *dataset, "--save", "saved"],
        ["leaderboard"],
        ["compare", "itemknn", "pop", *dataset],
        ["report"],
        ["recommend", "saved", "--user", "1"],
        ["tune", "rp3beta", *dataset, "--protocol", "full", "--trials", "3"],
    ):
        finished = measure([*BENCHBED, *words], options.threads, folder)
        outcome = finished.err.strip() if finished.status else f"{finished.seconds:.3g}"
        print_row(
            " ".join(word for word in words if word not in dataset),
            outcome,
            f"{finished.peak_mb / 1e3:.1f}",
        )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.speed.wide", description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("models", nargs="?", help="a comma list; by default all, and every command")
    parser.add_argument("--protocol", default="full,loo99")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    options = parser.parse_args()
    dataset = dataset_arguments(options.dataset)
    # Reading the data for the first time is no model's cost.
    measure([*BENCHBED, "data", *dataset], options.threads)
    names = (
        options.models.split(",") if options.models else [n for n, _ in registry.survey("model")]
    )
    with tempfile.TemporaryDirectory() as folder:
        time_models(names, dataset, options, folder)
    if not options.models:
        print()
        with tempfile.TemporaryDirectory() as folder:
            time_commands(dataset, options, folder)


main()
