"""From the paper's file to the rows that it wants on each dataset. All is checked before a fit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchbed.base.settings import spell
from benchbed.datasets.loading import resolve_dataset
from benchbed.errors import UserError, unknown_name
from benchbed.experiment.benchmark import Benchmark, require_metric
from benchbed.experiment.metric import AskedMetric
from benchbed.experiment.plan import make_plan
from benchbed.experiment.recipe import Recipe, combine
from benchbed.experiment.run import Run
from benchbed.experiment.settings import in_scope
from benchbed.experiment.tuned import started_from
from benchbed.experiment.variants import parsed_variant, read_variant
from benchbed.manuscript.outline import NamedDataset, NamedModel, Outline
from benchbed.manuscript.wanted import Wanted
from benchbed.registry import resolve
from benchbed.results.record import Record
from benchbed.results.rows import canonical
from benchbed.search.space import Space


@dataclass(frozen=True, eq=False)
class Lineup:
    """What the paper wants on one dataset. A baseline that does not fit it has no runs."""

    benchmark: Benchmark
    baselines: list[Wanted]
    ours: Wanted | None
    variants: list[Wanted]
    swept: Mapping[str, Sequence[Any]]
    metrics: list[str]
    notes: list[str]

    @property
    def models(self) -> list[Wanted]:
        every = [*self.baselines, self.ours, *self.variants]
        return [wanted for wanted in every if wanted and wanted.runs]

    def sweeps(self, out: Path, records: Sequence[Record]) -> dict[str, list[Wanted]]:
        """Each value of each swept setting. There are none until our model's search is over."""
        ours = self.ours
        if not ours or ours.missing(records) or not (row := ours.row(out, records)):
            return {}
        winners = {record.fold: record for record in reversed(row.records)}

        def point(key: str, value: Any) -> Wanted:
            runs = []
            for run in ours.runs:
                run = replace(run, recipe=_with_pins(run.recipe, {key: value}))
                if ours.trials:
                    run = started_from(run, winners[run.benchmark.fold], row.pins)
                runs.append(_settled(run))
            return Wanted(f"{ours.label} at {key}={spell(value)}", runs, 0, ours.seeds)

        return {
            key: list({canonical(value): point(key, value) for value in values}.values())
            for key, values in self.swept.items()
        }


def with_ours(outline: Outline, name: str) -> Outline:
    """Another model as ours. The file's own becomes a baseline, with no variant or sweep."""
    given = NamedModel.model_construct(name=name)
    named, label = list(filter(None, [*outline.baselines, outline.ours])), str(_recipe(given))
    ours = next((one for one in named if not one.preset and str(_recipe(one)) == label), given)
    if not (baselines := [one for one in named if one is not ours]):
        raise UserError(f"The file has no other model to compare {label} with.")
    changes = {"ours": ours, "baselines": baselines, "variants": {}, "sweeps": {}}
    return outline.model_copy(update=changes)


def make_lineup(outline: Outline, dataset: NamedDataset) -> Lineup:
    named = [*outline.baselines, *filter(None, [outline.ours])]
    recipes = list(map(_recipe, named))
    settings = outline.settings | dataset.settings
    plan = make_plan(
        "tune",
        [_typed(model) for model in named],
        [dataset.name],
        [outline.protocol or _usual_protocol(outline, dataset, recipes, settings)],
        settings=settings,
        folds=outline.folds,
        refit=outline.refit,
    )
    benchmark, asked = plan.runs[0].benchmark, list(map(AskedMetric.named, outline.metrics))
    for metric in (one for one in asked if one.name not in plan.runs[0].headline):
        require_metric(
            benchmark.protocol_entry.name, benchmark.protocol, benchmark.split.valid, metric
        )
    also = tuple(metric for metric in asked if metric.plugin or not metric.is_by_user)

    def wanted(model: NamedModel, recipe: Recipe) -> Wanted:
        runs = [
            _settled(
                replace(
                    run,
                    recipe=replace(run.recipe, preset=model.preset),
                    refit=outline.refit,
                    also=also,
                )
            )
            for run in plan.runs
            if (run.recipe.name, run.recipe.variant) == (recipe.name, recipe.variant)
        ]
        label = f"{recipe}" + f" [{model.preset}]" * bool(model.preset)
        trials = outline.trials if model.trials is None else model.trials
        return Wanted(label, runs, trials, model.seeds or outline.seeds)

    baselines = list(map(wanted, named, recipes, strict=True))
    ours = baselines.pop() if outline.ours else None
    variants = []
    if ours:
        if not ours.runs:
            raise UserError("\n".join([f"{ours.label} cannot run.", *plan.skip_lines()]))
        for label, pins in outline.variants.items():
            runs = [_settled(replace(r, recipe=_with_pins(r.recipe, pins))) for r in ours.runs]
            variants.append(replace(ours, label=label, runs=runs))
        first = ours.runs[0]
        for key, values in outline.sweeps.items():
            for value in values:
                _settled(replace(first, recipe=_with_pins(first.recipe, {key: value})))
    metrics = list(dict.fromkeys(metric.name for metric in asked)) or plan.runs[0].headline
    lineup = Lineup(
        benchmark, baselines, ours, variants, outline.sweeps, metrics, plan.skip_lines()
    )
    _require_distinct(lineup.models)
    return lineup


def _typed(model: NamedModel) -> str:
    """As the command line names it. An installed similarity goes before the pins."""
    name, *pins = re.split(r":(?=[\w.]+=)", model.name)
    if model.similarity and name.endswith(".py"):
        name = f"{name}:{resolve('model', name).name}"
    return ":".join([name, *filter(None, [model.similarity]), *pins])


def _recipe(model: NamedModel) -> Recipe:
    named = read_variant(_typed(model))
    presets = named.model.cls.presets
    if model.preset is not None and model.preset not in presets:
        raise unknown_name(f"preset for {named.model.name}:", model.preset, presets)
    (paired,) = [named] if named.similarity else combine([named.model], ())
    return replace(paired, variant=parsed_variant(replace(paired, variant=named.variant)))


def _usual_protocol(
    outline: Outline, dataset: NamedDataset, recipes: Sequence[Recipe], settings: Mapping[str, Any]
) -> str:
    """The one that `run` would take."""
    if outline.folds:
        return "full"
    if any("order" in recipe.model.cls.needs for recipe in recipes):
        return "loo"
    return resolve_dataset(dataset.name, in_scope("data", settings)).plugin.protocol or "full"


def _with_pins(recipe: Recipe, pins: Mapping[str, Any]) -> Recipe:
    parsed = parsed_variant(replace(recipe, variant=pins))
    return replace(recipe, pins={**recipe.pins, **parsed}, variant={**recipe.variant, **parsed})


def _settled(run: Run) -> Run:
    run = replace(run, recipe=run.recipe.settle(run.benchmark.split.valid.fitted))
    run.recipe.require_fit(run.benchmark, run.refit)
    return run


def _require_distinct(models: Sequence[Wanted]) -> None:
    """Two rows of one search would be compared with themselves."""
    seen: dict[str, str] = {}
    for wanted in models:
        run = wanted.runs[0]
        searched = sorted(Space(run).axes) if wanted.trials else None
        for key in (wanted.label, canonical(run.recipe.name, run.recipe.settings, searched)):
            if key in seen:
                raise UserError(
                    f"{wanted.label!r} and {seen[key]!r} are the same row. Remove one of them."
                )
            seen[key] = wanted.label
