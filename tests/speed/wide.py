"""Times whole runs of models, or every command: `python -m tests.speed.wide DATASET [MODELS]`.

DATASET may be `scale:1` for generated data of MovieLens 20M's shape, or `scale:0.1` for a tenth.
"""

import argparse
import json
import os
import sys
import tempfile
from itertools import product
from pathlib import Path

from benchbed import registry
from benchbed.experiment.settings import settings_type
from tests.speed.measure import measure, print_header, print_row

BENCHBED = [sys.executable, "-m", "benchbed"]
LISTS, PAPER = "lists.csv", "paper.toml"


def dataset_and_settings(name):
    if not name.startswith("scale:"):
        return name, {}
    generator = Path(__file__).resolve().with_name("long_tail.py")
    return f"{generator}:LongTail", {"data.share": name.removeprefix("scale:")}


def assignments(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def outcome(finished, options):
    if not finished.status:
        return f"{finished.cpu_seconds if options.cpu else finished.seconds:.3g}"
    return finished.err.strip().rpartition("\n")[2] or f"exit status {finished.status}"


def in_python(verb, arguments, keywords, options, folder):
    """Seconds of a first call of benchbed.VERB, once it is imported."""
    clock = "process_time" if options.cpu else "perf_counter"
    script = (
        f"from time import {clock}; from benchbed import {verb}; started = {clock}()\n"
        f"{verb}(*{arguments!r}, **{keywords!r}); print({clock}() - started)"
    )
    finished = measure([sys.executable, "-c", script], options.threads, folder)
    if finished.status:
        return outcome(finished, options)
    return f"{float(finished.out.split()[-1]):.3g}"


def fitting(protocol, name):
    """A model that needs order ranks all items under loo, since full holds out at random."""
    in_order = "order" in registry.resolve("model", name).cls.needs
    return "loo" if in_order and protocol == "full" else protocol


def time_model(name, protocol, dataset, settings, options, folder):
    entry = registry.resolve("model", name)
    similarity = {"similarity": options.similarity} if options.similarity else {}
    if options.epochs and "epochs" in settings_type(entry).model_fields:
        settings = settings | {"epochs": options.epochs}
    words = ["run", name, dataset, "--protocol", protocol, "--json", *assignments(settings)]
    words += [f"--similarity={options.similarity}"] * bool(similarity)
    finished = measure(
        [*BENCHBED, *words, *["--no-refit"] * (not options.refit)], options.threads, folder
    )
    if finished.status:
        return print_row(name, protocol, outcome(finished, options), *[""] * 5)
    record, python = json.loads(finished.out), ""
    if options.python:
        keywords = {"protocol": protocol, "settings": settings, "refit": options.refit}
        python = in_python("run", (name, dataset), keywords | similarity, options, folder)
    print_row(
        name,
        protocol,
        outcome(finished, options),
        python,
        *(f"{record['seconds'][stage]:.3g}" for stage in ("train", "evaluate")),
        f"{finished.peak_mb / 1e3:.1f}",
        ", ".join(f"{metric} {record['test'][metric]:.4f}" for metric in record["headline"][:2]),
    )


def commands(dataset, settings):
    """Each command's words, and the arguments of its twin in Python. Some read what others made."""
    data, given = [dataset, *assignments(settings)], {"settings": settings}
    search = ["--protocol", "full", "--trials", "3"]
    external = {"name": "lists", "refit": True}
    yield ["--help"], None
    yield ["list"], None
    yield ["show", "nacf"], None
    yield ["data", *data], None
    yield ["run", "pop", *data], (("pop", dataset), given)
    yield (
        ["run", "itemknn", *data, "--save", "saved"],
        (("itemknn", dataset), given | {"save": "again"}),
    )
    yield ["leaderboard"], ((), {})
    yield ["table"], ((), {})
    yield ["compare", "itemknn", "pop", dataset], (("itemknn", "pop", dataset), {})
    yield ["report"], ((), {})
    yield ["recommend", "saved", "--user", "1"], (("saved", "1"), {})
    yield ["recommend", "saved", "--items", "1,2,3"], (("saved",), {"items": "1,2,3"})
    yield ["fit", "pop", *data, "--save", "fitted"], (("pop", dataset), given | {"save": "twin"})
    yield ["recommend", "fitted", "-k", "20"], (("fitted", None, 20), {})
    yield ["split", *data, "--to", "parts"], ((dataset, "more-parts"), given)
    yield (
        ["evaluate", LISTS, *data, "--name", "lists", "--refit"],
        ((LISTS, dataset), given | external),
    )
    yield ["run", "pop", *data, "--folds", "3"], (("pop", dataset), given | {"folds": 3})
    yield (
        ["tune", "rp3beta", *data, *search],
        (("rp3beta", dataset), given | {"protocol": "full", "trials": 3, "out": "other"}),
    )
    yield ["run", "rp3beta", *data, "--tuned"], (("rp3beta", dataset), given | {"tuned": True})
    yield ["paper", PAPER], ((PAPER,), {})


def write_paper(path, dataset, settings):
    """Its runs are those that the commands before it made, so only the paper's own work is left."""
    pins = "".join(f"{key} = {value}\n" for key, value in settings.items())
    path.write_text(
        f'datasets = [{json.dumps(dataset)}]\nprotocol = "full"\ntrials = 0\nseeds = 1\n'
        f'baselines = ["pop", "itemknn"]\n[settings]\n{pins}'
    )


def time_commands(dataset, settings, options, folder):
    print_header("Command", "Seconds", "In Python", "Peak GB")
    write_paper(Path(folder, PAPER), dataset, settings)
    unsaid = [dataset, *assignments(settings)]
    for words, call in commands(dataset, settings):
        if options.only and words[0] not in options.only.split(","):
            continue
        finished = measure([*BENCHBED, *words], options.threads, folder)
        if words[:2] == ["recommend", "fitted"]:
            Path(folder, LISTS).write_text(finished.out)
        print_row(
            " ".join(word for word in words if word not in unsaid),
            outcome(finished, options),
            in_python(words[0], *call, options, folder) if call and options.python else "",
            f"{finished.peak_mb / 1e3:.1f}",
        )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.speed.wide", description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("models", nargs="?", help="a comma list, or all; by default, the commands")
    parser.add_argument("--protocol", default="full,loo99")
    parser.add_argument("--similarity")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--no-refit", dest="refit", action="store_false")
    parser.add_argument("--python", action="store_true", help="time each call in Python too")
    parser.add_argument("--cpu", action="store_true", help="give whole commands' CPU seconds")
    parser.add_argument("--only", help="a comma list of commands, with those that they need")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    options = parser.parse_args()
    dataset, settings = dataset_and_settings(options.dataset)
    # Reading the data for the first time is no model's cost.
    measure([*BENCHBED, "data", dataset, *assignments(settings)], options.threads)
    with tempfile.TemporaryDirectory() as folder:
        if not options.models:
            measure([*BENCHBED, "list"], options.threads, folder)
            return time_commands(dataset, settings, options, folder)
        names = options.models.split(",")
        if names == ["all"]:
            names = [name for name, _ in registry.survey("model")]
        print_header(
            "Model", "Protocol", "Command, s", "In Python", "Train", "Rank", "Peak GB", "Test"
        )
        pairs = product(options.protocol.split(","), names)
        for protocol, name in dict.fromkeys((fitting(p, name), name) for p, name in pairs):
            time_model(name, protocol, dataset, settings, options, folder)


main()
