"""Which runs each row of a board shows. No test score is looked at here."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, TypeVar

from benchbed.results.record import Origin, Record

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs of the same settings and the same code: one for each seed, by seed."""

    records: tuple[Record, ...]

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def settings(self) -> dict[str, Any]:
        """Under their `--set` keys."""
        similarity = self.first.similarity_params or {}
        return self.first.params | {f"similarity.{key}": value for key, value in similarity.items()}

    @property
    def valid(self) -> float:
        """The mean validation score on the protocol's main metric."""
        return fmean(record.valid[record.headline[0]] for record in self.records)

    @property
    def metrics(self) -> list[str]:
        return [name for name in self.first.test if all(name in r.test for r in self.records)]

    def mean(self, metric: str) -> float:
        return fmean(record.test[metric] for record in self.records)

    def std(self, metric: str) -> float | None:
        """The sample standard deviation over seeds; None for one seed."""
        values = [record.test[metric] for record in self.records]
        return stdev(values) if len(values) > 1 else None

    def seconds(self, stage: str) -> float | None:
        """The mean of one field of `Record.seconds`."""
        values = [getattr(record.seconds, stage) for record in self.records]
        return None if None in values else fmean(values)


@dataclass(frozen=True, eq=False)
class Row(Runs):
    """A model with its similarity, either tuned or not, at the settings that validation chose."""

    tried: int
    candidates: tuple[Runs, ...]
    """All that competed for the row, the chosen runs included."""
    outdated: bool = False
    """Whether the board has a later run of the model or similarity, with other code."""
    pins: tuple[str, ...] = ()
    """The `KEY=VALUE`s that a user narrowed the candidates by."""

    @property
    def tuned(self) -> bool:
        return self.first.search is not None

    @property
    def name(self) -> str:
        similarity = self.first.similarity
        return " ".join([self.first.model, *[f"({similarity})"] * bool(similarity), *self.pins])

    @property
    def title(self) -> str:
        return self.name + " [earlier code]" * self.outdated

    @property
    def label(self) -> str:
        return self.title + ("" if self.tuned else ", untuned")


def choose_rows(records: Sequence[Record]) -> list[Row]:
    """The rows of one board's records, which come oldest first."""
    rivals = group_by(records, lambda r: (r.model, r.similarity, r.search is None))
    models = {record.model: _version(record.plugin) for record in records}
    similarities = {record.similarity: _version(record.similarity_plugin) for record in records}
    return [_choose(g, (models[g[0].model], similarities[g[0].similarity])) for g in rivals]


def best_of(candidates: Iterable[Runs]) -> Runs:
    """Those of the largest search, and of these the best on validation."""
    return max(candidates, key=lambda runs: (_trials(runs.first), runs.valid, len(runs.records)))


def group_by(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def canonical(*values: Any) -> str:
    """One text for equal JSON values, whatever the order of their keys."""
    return json.dumps(values, sort_keys=True)


def _version(origin: Origin | None) -> Hashable:
    return origin and (origin.distribution, origin.version, origin.hash)


def _code(record: Record) -> Hashable:
    return _version(record.plugin), _version(record.similarity_plugin)


def _choose(records: list[Record], newest: Hashable) -> Row:
    """Only one code competes: the newest, or else the last that this row has."""
    code = newest if newest in map(_code, records) else _code(records[-1])
    records = [record for record in records if _code(record) == code]
    by_settings = group_by(records, lambda r: canonical(r.params, r.similarity_params))
    candidates = tuple(
        _latest_of_each_seed(same)
        for group in by_settings
        for same in group_by(group, lambda r: (r.metric, _trials(r)))
    )
    best = best_of(candidates)
    return Row(best.records, _trials(best.first) or len(by_settings), candidates, code != newest)


def _latest_of_each_seed(records: list[Record]) -> Runs:
    latest = {record.seed: record for record in records}
    return Runs(tuple(latest[seed] for seed in sorted(latest)))


def _trials(record: Record) -> int:
    return record.search.trials if record.search else 0
