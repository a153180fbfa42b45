"""From the names and settings that a user gave, to jobs. All is checked before any work starts."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from benchbed import registry
from benchbed.data.loading import DataSource, resolve_dataset
from benchbed.errors import UserError, unknown_name
from benchbed.experiment.assignments import assign
from benchbed.experiment.bench import Bench, make_bench
from benchbed.experiment.loop import Job
from benchbed.experiment.recipe import combine, make_recipe
from benchbed.ops.device import choose_device
from benchbed.registry import Entry

Names = str | type | Iterable[str | type] | None
"""Plugins: a comma list, a class, or a list of names and classes."""


def resolve_all(kind: str, wanted: Names) -> list[Entry]:
    """The named plugins, each once."""
    if isinstance(wanted, str):
        wanted = [name.strip() for name in wanted.split(",") if name.strip()]
    listed = [wanted] if isinstance(wanted, type | Path) else list(wanted or ())
    entries: dict[str, Entry] = {}
    for name in listed:
        entry = registry.resolve(kind, name if isinstance(name, type) else str(name))
        if entries.setdefault(entry.name, entry).cls is not entry.cls:
            raise UserError(f"Two {kind} classes are called {entry.name}. Rename one.")
    return list(entries.values())


def plan_jobs(
    models: Names,
    dataset: Any,
    protocol: Names,
    similarity: Names,
    preset: str | None,
    settings: Mapping[str, Any],
    sweep: Mapping[str, Sequence[Any]],
    seeds: int,
    device: str,
) -> list[Job]:
    entries, protocols = resolve_all("model", models), resolve_all("protocol", protocol)
    if not entries or not protocols:
        raise UserError("Name at least one model and one protocol. `benchbed list` shows them.")
    if seeds < 1:
        raise UserError("--seeds must be at least 1.")
    combinations = combine(entries, resolve_all("similarity", similarity))
    presets = {name for entry in entries for name in entry.cls.presets}
    if preset is not None and preset not in presets:
        raise unknown_name(f"preset for {', '.join(e.name for e in entries)}:", preset, presets)
    plugins = [*entries, *protocols, *(c.similarity for c in combinations if c.similarity)]
    points = [assign(point, plugins) for point in _sweep_points(settings, sweep)]
    chosen = choose_device(device)
    sources: dict[str, DataSource] = {
        repr(point.data): resolve_dataset(dataset, point.data) for point in points
    }
    benches: dict[str, Bench] = {}
    jobs: dict[str, Job] = {}
    for entry, combination, point in product(protocols, combinations, points):
        where = repr((point.data, entry.name, point.of(entry)))
        if where not in benches:
            benches[where] = make_bench(sources[repr(point.data)], entry, point.of(entry))
        bench = benches[where]
        data = bench.split.valid.fitted
        combination.require_fit(data, bench.dataset)
        of_similarity = point.of(combination.similarity) if combination.similarity else {}
        recipe = make_recipe(combination, data, point.of(combination.model), of_similarity, preset)
        for seed in range(seeds):
            # Sweeping one model's setting does not repeat the others.
            jobs[repr((where, recipe, seed))] = Job(bench, recipe, chosen, seed)
    return list(jobs.values())


def _sweep_points(
    settings: Mapping[str, Any], sweep: Mapping[str, Sequence[Any]]
) -> list[dict[str, Any]]:
    for key, values in sweep.items():
        if key in settings:
            raise UserError(f"{key} is both set and swept.")
        if isinstance(values, str) or not len(values):
            raise UserError(f"The sweep of {key} needs a list of values.")
    return [{**settings, **dict(zip(sweep, p, strict=True))} for p in product(*sweep.values())]
