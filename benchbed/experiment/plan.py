"""From the names and settings that a user gave, to runs. All is checked before any fit."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Literal

from benchbed import registry
from benchbed.base.guard import blame
from benchbed.base.settings import comma_list
from benchbed.datasets.loading import DataSource, resolve_dataset
from benchbed.errors import BenchbedError, PluginError, Unfit, UserError, unknown_name
from benchbed.experiment.benchmark import Benchmark, make_benchmark
from benchbed.experiment.metric import AskedMetric, MetricName
from benchbed.experiment.recipe import Recipe, combine, fitting_similarities
from benchbed.experiment.run import Run
from benchbed.experiment.settings import Settings, in_scope, scoped, settings_of
from benchbed.experiment.variants import parsed_variant, read_variant
from benchbed.registry import Entry

type Names = str | type | Iterable[str | type] | None
"""Plugins: a comma list, a class, a list of names and classes, or `all`."""

_MOST_RUNS = 10_000
_MOST_FOLDS = 100
_MOST = {"seeds": 1_000, "trials": 100_000, "workers": 256}
_DEMOS = ("demo", "demo-social")
"""`all` leaves these out, and takes the first only on a machine with no other data."""


@dataclass
class Plan:
    command: Literal["run", "tune"]
    runs: list[Run] = field(default_factory=list)
    """Each recipe on each benchmark. The command gives them their seeds and devices."""
    skipped: dict[str, list[str]] = field(default_factory=dict)
    """What is left out, by reason."""
    notes: list[str] = field(default_factory=list)
    """What was chosen for the user."""

    def skip(self, what: str, reason: object) -> None:
        names = self.skipped.setdefault(str(reason), [])
        if what not in names:
            names.append(what)

    @contextmanager
    def skipping(self, what: object, dataset: str, wanted: Names) -> Iterator[None]:
        """Skip what is broken or does not fit, unless it was named. `tune` skips any misfit."""
        try:
            yield
        except (Unfit, PluginError) as error:
            searching = self.command == "tune"
            if not (_is_all(wanted) or (searching and isinstance(error, Unfit))):
                raise
            self.skip(f"{what} on {dataset}" if searching else str(what), error)

    def skip_lines(self) -> list[str]:
        """Reasons that differ only in the plugin that they start with share a line."""
        alike: dict[str, list[str]] = {}
        for why, names in self.skipped.items():
            subject, _, rest = why.partition(" ")
            is_named = names[0].split()[0] == subject and not rest.startswith("(")
            alike.setdefault(f"each {rest}" if is_named else why, []).append(why)
        return [
            f"Skipped {', '.join(name for why in whys for name in self.skipped[why])}: "
            + (shared if len(whys) > 1 else whys[0])
            for shared, whys in alike.items()
        ]

    def choose(self, kind: str, wanted: Names) -> list[Entry]:
        """The named plugins, or else every one that loads."""
        if not _is_all(wanted):
            if entries := resolve_all(kind, wanted):
                return entries
            raise UserError(f"Name at least one {kind}, or say all.")
        entries = []
        for name, found in registry.survey(kind):
            if isinstance(found, Entry):
                entries.append(found)
            else:
                self.skip(name, found)
        return entries


def make_plan(
    command: Literal["run", "tune"],
    models: Names,
    datasets: Any,
    protocols: Names = "full",
    similarities: Names = (),
    *,
    settings: Settings | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    preset: str | None = None,
    metric: MetricName | None = None,
    seeds: int = 1,
    folds: int | None = None,
    refit: bool = True,
    start: Callable[[Run], Run] = lambda run: run,
    check: Callable[[Run], object] = lambda run: None,
) -> Plan:
    """Cross the datasets, protocols, models, similarities and sweep.

    `start` may change what a run's settings start from, and `check` may refuse a run.
    """
    plan, measured = Plan(command), AskedMetric.named(metric) if metric else None
    if measured and command == "tune" and not measured.is_by_user:
        raise UserError(f"{metric} is not a per-user metric, so a search cannot select on it.")
    if folds is not None and not 2 <= folds <= _MOST_FOLDS:
        raise UserError(f"--folds must be at least 2, and at most {_MOST_FOLDS}.")
    _refuse_dataset_as_model(models, command)
    named = _named_models(plan, models)
    model_entries = _each_once("model", (recipe.model for recipe in named))
    protocols = "full" if folds and protocols is None else protocols
    ordered = [entry.name for entry in model_entries if "order" in entry.cls.needs]
    if protocols is None and command == "run" and ordered and not _is_all(models):
        protocols = "loo"
        plan.notes.append(f"Using --protocol loo, since {ordered[0]} predicts what comes next.")
    asked = protocols is not None
    if not asked and command == "run":
        protocols = "full"
    offered = plan.choose("protocol", protocols)
    protocol_entries = [entry for entry in offered if asked or not entry.cls.on_request]
    recipes = _with_preset(_pair(plan, named, models, similarities), preset)
    used = {recipe.similarity.name: recipe.similarity for recipe in recipes if recipe.similarity}
    plugins = [*model_entries, *protocol_entries, *used.values()]
    runs_each = len(protocol_entries) * len(recipes) * seeds * (folds or 1)
    points = _sweep(settings or {}, sweep or {}, runs_each)
    # A mistyped setting is refused before any data is read.
    for point, entry in product(points, plugins):
        settings_of(entry, point, plugins)
    for source, protocol, own, shared in _splits(plan, datasets, points, plugins, asked):
        benchmarks = []
        runs: dict[str, Run] = {}
        with plan.skipping(protocol.name, source.name, protocols):
            make = partial(make_benchmark, source, protocol, own, metric=measured, folds=folds)
            benchmarks = [make(fold=fold) for fold in range(folds)] if folds else [make()]
        for recipe, point, benchmark in product(recipes, shared, benchmarks):
            data = benchmark.split.valid.fitted
            with plan.skipping(recipe, benchmark.dataset, models):
                run = Run(benchmark, _pinned(recipe, point, plugins), metric=measured)
                run.recipe.require_fit(benchmark, refit)
                run = start(run)
                run = replace(run, recipe=run.recipe.settle(data))
                check(run)
                # Sweeping one model's setting does not repeat the others.
                pinned = sorted(run.recipe.pins) if command == "tune" else run.tuned
                runs.setdefault(f"{recipe.name} {run.recipe.settings} {pinned} {run.label}", run)
        plan.runs += runs.values()
    if not plan.runs:
        verb = "search" if command == "tune" else "run"
        raise UserError("\n".join([f"There is nothing to {verb}.", *plan.skipped]))
    return plan


def one_benchmark(dataset: Any, protocol: Names, settings: Settings) -> tuple[Benchmark, list[str]]:
    """The split that `run` would make, for a command with no model, and the notes on it."""
    plan = Plan("run")
    entries = plan.choose("protocol", protocol or "full")
    if len(entries) > 1:
        raise UserError("Name one protocol.")
    for key in settings:
        if not key.startswith(("data.", "protocol.")):
            raise UserError(f"--set takes data.NAME or protocol.NAME here, and not {key}.")
    ((source, entry, own, _),) = _splits(plan, [dataset], [settings], entries, bool(protocol))
    benchmark = make_benchmark(source, entry, own)
    return benchmark, [*plan.notes, *benchmark.notes]


def one_recipe(model: Names, settings: Settings) -> Recipe:
    """The named model with its pins, for a command that may split no data."""
    plan = Plan("run")
    if _is_all(model) or len(_names(model)) != 1:
        raise UserError("Name one model: a folder holds one.")
    (recipe,) = _pair(plan, _named_models(plan, model), model, ())
    own = {key: value for key, value in settings.items() if not key.startswith("protocol.")}
    return _pinned(recipe, own, [entry for entry in (recipe.model, recipe.similarity) if entry])


def require_count(option: str, count: int) -> None:
    if not 1 <= count <= _MOST[option]:
        raise UserError(f"--{option} must be at least 1, and at most {_MOST[option]:,}.")


def resolve_all(kind: str, wanted: Names) -> list[Entry]:
    """The named plugins, each once."""
    return _each_once(kind, (registry.resolve(kind, name) for name in _names(wanted)))


def _names(wanted: Names) -> list[str | type]:
    if isinstance(wanted, str):
        wanted = comma_list(wanted)
    listed = [wanted] if isinstance(wanted, type | Path) else list(wanted or ())
    return [name if isinstance(name, type) else str(name) for name in listed]


def _named_models(plan: Plan, wanted: Names) -> list[Recipe]:
    named = [] if _is_all(wanted) else list(map(read_variant, _names(wanted)))
    return named or list(map(Recipe, plan.choose("model", wanted)))


def _each_once(kind: str, found: Iterable[Entry]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for entry in found:
        if entries.setdefault(entry.name, entry).cls is not entry.cls:
            raise UserError(f"Two {kind} classes are called {entry.name}. Rename one.")
    return list(entries.values())


def _is_all(wanted: Any) -> bool:
    return wanted is None or (isinstance(wanted, str) and wanted == "all")


def _refuse_dataset_as_model(models: Names, command: str) -> None:
    datasets = set(registry.names("dataset")) - set(registry.names("model"))
    if isinstance(models, str) and models in datasets:
        raise UserError(
            f"{models} is a dataset, and the models come first. "
            f"For every model on it: benchbed {command} all {models}"
        )


def _pair(plan: Plan, named: Sequence[Recipe], models: Names, wanted: Names) -> list[Recipe]:
    """Each model with the similarity in its name, or else with each wanted one that fits it."""
    entries = _each_once("model", (recipe.model for recipe in named if not recipe.similarity))
    takers = [model for model in entries if model.cls.similarity_kind]
    if _is_all(wanted):
        installed = plan.choose("similarity", wanted) if takers else []
        similarities = [s for s in installed if any(fitting_similarities(m, [s]) for m in takers)]
        reason = "No installed similarity fits."
    else:
        similarities, reason = resolve_all("similarity", wanted), "Name a --similarity that fits."
        takers = [m for m in takers if _is_all(models) and not m.cls.default_similarity]
    unpaired = [model for model in takers if not fitting_similarities(model, similarities)]
    for model in unpaired:
        plan.skip(model.name, reason)
    paired = combine([model for model in entries if model not in unpaired], similarities)
    recipes = []
    for one in named:
        own = [replace(r, variant=one.variant) for r in paired if r.model.name == one.model.name]
        recipes += [one] if one.similarity else own
    return [replace(recipe, variant=parsed_variant(recipe)) for recipe in recipes]


def _with_preset(recipes: Sequence[Recipe], preset: str | None) -> list[Recipe]:
    """The models that lack the preset keep their defaults."""
    known = {name for recipe in recipes for name in recipe.model.cls.presets}
    if preset is not None and preset not in known:
        models = ", ".join(dict.fromkeys(recipe.model.name for recipe in recipes))
        raise unknown_name(f"preset for {models}:", preset, known)
    return [replace(r, preset=preset) if preset in r.model.cls.presets else r for r in recipes]


def _pinned(recipe: Recipe, settings: Settings, plugins: Sequence[Entry]) -> Recipe:
    pins = settings_of(recipe.model, settings, plugins)
    if recipe.similarity:
        pins |= scoped("similarity", settings_of(recipe.similarity, settings, plugins))
    return replace(recipe, pins={**pins, **recipe.variant})


def _sweep(
    settings: Settings, sweep: Mapping[str, Sequence[Any]], runs_each: int
) -> list[Settings]:
    for key, values in sweep.items():
        if key in settings:
            raise UserError(f"{key} is both set and swept.")
        if isinstance(values, str) or not isinstance(values, Collection) or not len(values):
            raise UserError(f"The sweep of {key} needs a list of values.")
    if (runs := runs_each * math.prod(map(len, sweep.values()))) > _MOST_RUNS:
        raise UserError(
            f"This command asks for {runs:,} runs, and the limit is {_MOST_RUNS:,}. "
            "Sweep fewer values, or let `benchbed tune` search them."
        )
    return [{**settings, **dict(zip(sweep, p, strict=True))} for p in product(*sweep.values())]


def _splits(
    plan: Plan, datasets: Any, points: Sequence[Settings], plugins: Sequence[Entry], asked: bool
) -> Iterator[tuple[DataSource, Entry, Settings, list[Settings]]]:
    """Each dataset with each protocol and its settings, and the points that share that split.

    Unless the protocols were `asked` for, a dataset's customary one takes their place.
    """
    usual = [entry for entry in plugins if entry.kind == "protocol"]
    others = [entry for entry in plugins if entry.kind != "protocol"]
    for of_data, on_data in _grouped(points, partial(in_scope, "data")):
        for source in _sources(plan, datasets, of_data):
            protocols, custom = usual, source.plugin.protocol
            if custom and not asked:
                protocols = resolve_all("protocol", custom)
                plan.notes.append(f"Using --protocol {custom}, as is customary for {source.name}.")
            for protocol in protocols:
                of_protocol = partial(settings_of, protocol, plugins=[*others, *protocols])
                for own, shared in _grouped(on_data, of_protocol):
                    yield source, protocol, own, shared


def _grouped(
    points: Sequence[Settings], part: Callable[[Settings], Settings]
) -> Iterable[tuple[Settings, list[Settings]]]:
    """Each value that a part of the settings takes in a sweep, with the points that have it."""
    groups: dict[str, tuple[Settings, list[Settings]]] = {}
    for point in points:
        value = part(point)
        groups.setdefault(repr(value), (value, []))[1].append(point)
    return groups.values()


def _sources(plan: Plan, wanted: Any, settings: Settings) -> Iterator[DataSource]:
    """Each dataset in turn, so that only its splits stay in memory."""
    if _is_all(wanted):
        yield from _on_this_machine(plan, settings)
        return
    sources = [resolve_dataset(dataset, settings) for dataset in _listed(wanted)]
    if not sources:
        raise UserError("Name at least one dataset, or say all.")
    fingerprints: dict[str, str] = {}
    while sources:
        source = sources.pop(0)
        fingerprint = source.load().fingerprint
        if source.name not in fingerprints:
            fingerprints[source.name] = fingerprint
            yield source
        elif fingerprints[source.name] != fingerprint:
            raise UserError(f"Two datasets are called {source.name}. Rename one, or tune each.")


def _listed(wanted: Any) -> list[Any]:
    if isinstance(wanted, str) and "," in wanted and not Path(wanted).expanduser().exists():
        return [name.strip() for name in wanted.split(",") if name.strip()]
    return list(wanted) if isinstance(wanted, list | tuple) else [wanted]


def _on_this_machine(plan: Plan, settings: Settings) -> Iterator[DataSource]:
    found = False
    for entry in plan.choose("dataset", None):
        if entry.name in _DEMOS:
            continue
        source = resolve_dataset(entry.name, settings)
        try:
            with blame(entry.name, "available"):
                if not source.plugin.available():
                    raise Unfit("Not on this machine. Name a dataset to fetch it.")
            source.load()
        except BenchbedError as error:
            plan.skip(entry.name, error)
        else:
            found = True
            yield source
    if not found:
        yield resolve_dataset(_DEMOS[0], settings)
