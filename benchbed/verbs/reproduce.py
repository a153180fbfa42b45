"""`benchbed.reproduce`: run a record again, and say whether it comes out the same."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.table import Table

from benchbed import registry
from benchbed.base.terminal import plain, stdout
from benchbed.datasets.loading import DataSource, resolve_dataset
from benchbed.errors import UserError
from benchbed.experiment.benchmark import make_benchmark
from benchbed.experiment.loop import Validation, execute, refit_and_test
from benchbed.experiment.metric import AskedMetric
from benchbed.experiment.progress import progress_bar
from benchbed.experiment.recipe import combine
from benchbed.experiment.run import Run
from benchbed.experiment.settings import in_scope, scoped, settings_type
from benchbed.ops.device import choose_device
from benchbed.registry import Origin
from benchbed.results.record import Record
from benchbed.results.store import read_record, record_file


@dataclass(frozen=True)
class Reproduction:
    """A record beside its repeat: whether they agree, and what differs."""

    original: Record
    repeated: Record
    tolerance: float | None = None
    """An absolute one, in place of the usual."""

    @property
    def same_data(self) -> bool:
        then, now = self.original, self.repeated
        if then.side_data is None:
            return then.data.fingerprint == now.data.fingerprint
        same_pairs = then.data.interactions_fingerprint == now.data.interactions_fingerprint
        return same_pairs and then.side_data == now.side_data

    @property
    def margins(self) -> tuple[float, float]:
        """A metric may move by the first, plus the second as a share of its recorded value."""
        if self.tolerance is not None:
            return self.tolerance, 0.0
        if _arithmetic(self.original) == _arithmetic(self.repeated):
            return 0.005, 0.02
        # Other rounding or other random numbers make a training run much like another seed's.
        return 1.5 / math.sqrt(self.repeated.counts["users"]), 0.05

    @property
    def unmeasured(self) -> list[str]:
        """A paper's further metrics whose code is not installed. They chose nothing."""
        return [name for name in self.original.also_tested if name not in self.repeated.test]

    @property
    def apart(self) -> list[str]:
        """The test metrics that are outside the tolerance, or are gone."""
        (fixed, share), now = self.margins, self.repeated.test
        return [
            name
            for name, value in self.original.test.items()
            if name not in self.unmeasured
            and not abs(now.get(name, math.nan) - value) <= fixed + share * abs(value)
        ]

    @property
    def agrees(self) -> bool:
        return self.same_data and not self.apart

    @property
    def differences(self) -> dict[str, tuple[Any, Any]]:
        """What else is not as recorded: data, code, settings, versions and hardware."""
        then, now = dict(_circumstances(self.original)), dict(_circumstances(self.repeated))
        # What an earlier release did not record is no difference.
        known = [key for key in then | now if then.get(key) or key.startswith("setting")]
        pairs = {key: (then.get(key), now.get(key)) for key in known}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}

    @property
    def verdict(self) -> str:
        fixed, share = self.margins
        within = f"{fixed:.3g}" + (f" plus {share:.0%} of the recorded value" if share else "")
        if not self.same_data:
            return "Not reproduced: the data is not that of the record."
        if self.apart:
            return f"Not reproduced: {', '.join(self.apart)} moved by more than {within}."
        names = ", ".join(self.unmeasured)
        left_out = f" Not measured, as the code is not installed: {names}." * bool(names)
        return f"Reproduced: the same data, and every test metric within {within}.{left_out}"


def reproduce(
    record: Record | str | Path,
    *,
    dataset: Any = None,
    model: str | type | None = None,
    similarity: str | type | None = None,
    protocol: str | type | None = None,
    metric: str | type | None = None,
    settings: Mapping[str, Any] | None = None,
    tolerance: float | None = None,
    device: str = "auto",
    progress: bool = True,
    out: str | Path = "leaderboards",
    show: bool = False,
) -> Reproduction:
    """Run a record again, and compare. Nothing is stored.

    Plugins that are not installed, and data of one's own, must be given. `settings` takes
    `data.` keys only, for attribute files that have moved.
    """
    if not isinstance(record, Record):
        record = read_record(record_file(Path(out).expanduser(), Path(record).expanduser()))
    if record.external:
        raise UserError(f"{record.model} ran elsewhere. Give its lists to `benchbed evaluate`.")
    chosen = choose_device(device)
    if record.similarity is None and similarity is not None:
        raise UserError(f"{record.model} was run with no similarity.")
    models = [registry.stored("model", record.model, record.plugin, model)]
    similarities = []
    if record.similarity is not None:
        origin = record.similarity_plugin or Origin()
        similarities.append(registry.stored("similarity", record.similarity, origin, similarity))
    (recipe,) = combine(models, similarities)
    entry = registry.stored("protocol", record.protocol, record.protocol_plugin, protocol)
    source = _source(record, dataset, settings or {})
    benchmark = make_benchmark(
        source, entry, record.protocol_params, allow_idle=True, fold=record.fold, folds=record.folds
    )
    data = benchmark.split.valid.fitted
    recipe.require_fit(benchmark, record.refit)
    params = settings_type(recipe.model).rules("formerly") | record.params
    recipe = recipe.settle(data, params | scoped("similarity", record.similarity_params))
    run = Run(
        benchmark,
        recipe,
        chosen,
        record.seed,
        _metric(record, metric),
        record.refit,
        record.tuned_start,
        also=tuple(_further_metrics(record)),
    )
    with progress_bar(run.title, progress, run.selects_on) as on_epoch:
        if record.search and record.refit:
            result, _ = refit_and_test(run, Validation(**dict(record)), on_epoch, record.search)
        else:
            result, _ = execute(run, on_epoch)
    found = Reproduction(record, result.record, tolerance)
    if show:
        _show(found)
    return found


def _metric(record: Record, given: str | type | None) -> AskedMetric | None:
    name = record.asked_metric or record.metric
    if record.metric_plugin is None:
        if given is not None:
            raise UserError("This run measured no metric plugin, so --metric has no use.")
        return AskedMetric(name)
    family, _, k = name.rpartition("@")
    given = given.removesuffix(f"@{k}") if isinstance(given, str) else given
    return AskedMetric(name, registry.stored("metric", family, record.metric_plugin, given))


def _further_metrics(record: Record) -> Iterator[AskedMetric]:
    for name, code in record.also_tested.items():
        family = name.rpartition("@")[0]
        if code is None:
            yield AskedMetric(name)
        elif family in registry.names("metric"):
            yield AskedMetric(name, registry.installed("metric", family))


def _source(record: Record, given: Any, settings: Mapping[str, Any]) -> DataSource:
    for key in settings:
        if not key.startswith("data."):
            raise UserError(f"reproduce takes only data. settings, not {key}. Use `benchbed run`.")
    values = record.dataset_params | in_scope("data", settings)
    if given is not None:
        return resolve_dataset(given, values)
    if record.dataset in registry.names("dataset"):
        # A user's file may bear a plugin's name, but it has other settings.
        known = registry.installed("dataset", record.dataset).cls.settings_type.model_fields
        if record.dataset_params.keys() <= known.keys():
            return resolve_dataset(record.dataset, values)
    raise UserError(
        f"The record's data, {record.dataset}, is not an installed dataset. "
        "Say where it is with --dataset PATH."
    )


def _arithmetic(record: Record) -> tuple[str | None, ...]:
    processor = record.hardware.get("gpu") or record.hardware.get("cpu")
    return record.device.partition(":")[0], processor, record.versions.get("torch")


def _circumstances(record: Record) -> Iterator[tuple[str, Any]]:
    groups: dict[str, Any] = {
        "data": record.data,
        "side data": record.side_data,
        "dataset": record.dataset_plugin,
        "model": record.plugin,
        "similarity": record.similarity_plugin,
        "protocol": record.protocol_plugin,
        "metric": record.metric_plugin,
        "setting": record.params,
        "version of": record.versions,
        "hardware": record.hardware,
    }
    for group, values in groups.items():
        yield from ((f"{group} {key}", value) for key, value in dict(values or {}).items())
    yield from (("device", record.device), ("best epoch", record.best_epoch))


def _show(found: Reproduction) -> None:
    then, now = found.original.test, found.repeated.test
    table = Table(box=None, header_style="dim")
    for header in ("", "recorded", "now", "difference"):
        table.add_column(header, justify="right" if header else "left", overflow="fold")
    for name in dict.fromkeys([*found.original.headline, *then]):
        again = ["-", "-"]
        if name in now:
            again = [f"{now[name]:.4f}", f"{now[name] - then[name]:+.4f}"]
        style = "red" if name in found.apart else ""
        table.add_row(plain(name), f"{then[name]:.4f}", *again, style=style)
    for what, values in found.differences.items():
        table.add_row(plain(what), *(plain("-" if v is None else v) for v in values))
    stdout.print(table)
    if not found.differences:
        stdout.print("Data, code, versions and hardware are as recorded.")
    if found.agrees:
        stdout.print(plain(found.verdict, "green"), soft_wrap=True)
