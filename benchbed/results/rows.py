"""Which runs each row of a board shows. No test score is looked at here."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import batched
from math import inf
from operator import attrgetter
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from benchbed.base.settings import spell
from benchbed.evaluation.metrics import DEEPEST, parse_metric
from benchbed.results.convergence import has_converged
from benchbed.results.record import Record
from benchbed.results.store import measure_stored


@dataclass(frozen=True, eq=False)
class Row:
    """A model with its similarity and pins, tuned or not, at the recipe that validation chose."""

    out: Path
    records: tuple[Record, ...]
    """The runs of that recipe: one for each seed, by seed. Each fold chooses its own recipe."""
    candidates: tuple[Row, ...] = ()
    """The row as each competing recipe would fill it in one fold, the chosen ones included."""
    tried: int = 1
    earlier: tuple[str, ...] = ()
    """What a later run of the model has other than this row: its "code" or its "side data"."""
    pins: Mapping[str, Any] = field(default_factory=dict)
    """The settings that its search or variant fixed, or that a user narrowed its candidates by."""
    captioned: Collection[str] = ()
    """The pins that every row of the board shares, which its name leaves out."""

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def by_fold(self) -> list[list[Record]]:
        """One list in all, unless the board is a cross-validation."""
        return group_by(self.records, attrgetter("fold"))

    @property
    def seeds(self) -> int:
        return len(self.by_fold[0])

    @property
    def lacks_folds(self) -> bool:
        return len(self.by_fold) < (self.first.folds or 1)

    @property
    def settings(self) -> dict[str, Any]:
        return self.first.settings

    @property
    def valid(self) -> float:
        """The mean validation score on the protocol's main metric. An external row has none."""
        if self.external:
            return -inf
        return fmean(record.valid[record.headline[0]] for record in self.records)

    def figures(self, metric: str) -> list[float]:
        """Each run's test score: the recorded one, or else that of the hits which it kept."""
        if not self.has(metric):
            raise KeyError(metric)
        return self._figures[metric]

    def has(self, metric: str) -> bool:
        if metric not in self._figures:
            found = []
            for record in self.records:
                if metric in record.test:
                    found.append(record.test[metric])
                elif (values := self.from_hits(record, metric)) is not None:
                    found.append(float(values.mean()))
            self._figures[metric] = found
        return len(self._figures[metric]) == len(self.records)

    def from_hits(self, record: Record, metric: str) -> np.ndarray | None:
        """Each user's value in one of its runs. Both the mean and the test ask for it."""
        if (record.id, metric) not in self._from_hits:
            self._from_hits[record.id, metric] = measure_stored(self.out, record, metric)
        return self._from_hits[record.id, metric]

    @cached_property
    def _from_hits(self) -> dict[tuple[str, str], np.ndarray | None]:
        return {}

    @cached_property
    def _figures(self) -> dict[str, list[float]]:
        return {}

    def having(self, metric: str) -> Row:
        """If its runs lack the metric, the row at the best of the candidates that have it."""
        if self.has(metric) or not (able := [one for one in self.candidates if one.has(metric)]):
            return self
        records = best_of(able).records
        return replace(self, records=records, candidates=tuple(able), tried=count_tried(able))

    def mean(self, metric: str) -> float:
        return fmean(self.figures(metric))

    def std(self, metric: str) -> float | None:
        """The sample standard deviation over folds, or else over seeds; None for just one."""
        values = self.figures(metric)
        if self.first.folds:
            values = [fmean(fold) for fold in batched(values, self.seeds, strict=True)]
        return stdev(values) if len(values) > 1 else None

    def seconds(self, stage: str) -> float | None:
        """The mean of one field of `Record.seconds`."""
        values = [getattr(record.seconds, stage) for record in self.records]
        return None if None in values else fmean(values)

    @property
    def seeds_covered(self) -> bool:
        """False for one seed, unless its record says that the seed made no difference."""
        return self.seeds > 1 or self.first.uses_seed is False

    @cached_property
    def converged(self) -> bool | None:
        return has_converged(self.records)

    @property
    def tuned(self) -> bool:
        return self.first.search is not None

    @property
    def external(self) -> bool:
        return self.first.external

    @property
    def trials(self) -> int | None:
        """`tried`, where it is known."""
        return None if self.external else self.tried

    def is_too_short_for(self, metric: str) -> bool:
        """Whether an external model gave nobody as many items as the metric looks at."""
        cut = [record.counts for record in self.records if not record.counts.get("whole_lists")]
        longest = min((counts.get("longest_list", DEEPEST) for counts in cut), default=DEEPEST)
        return longest < (parse_metric(metric) or (metric, 0))[1]

    @property
    def tried_everything(self) -> bool:
        """Whether more trials could have found no other settings."""
        search = self.first.search
        return not self.settings or bool(search and search.exhaustive)

    @property
    def untuned(self) -> bool:
        """Neither a search's winner, nor runs that `--tuned` started from one, nor external."""
        return not (self.tuned or self.first.tuned_start or self.external)

    @property
    def name(self) -> str:
        similarity = self.first.similarity
        pins = [f"{k}={spell(v)}" for k, v in sorted(self.pins.items()) if k not in self.captioned]
        return " ".join([self.first.model, *[f"({similarity})"] * bool(similarity), *pins])

    @property
    def title(self) -> str:
        remarks = ["external"] * self.external + ["from tuned"] * bool(self.first.tuned_start)
        remarks += [f"earlier {what}" for what in self.earlier]
        remarks += [f"{len(self.by_fold)} of {self.first.folds} folds"] * self.lacks_folds
        return self.name + "".join(f" [{remark}]" for remark in remarks)

    @property
    def label(self) -> str:
        return self.title + ", untuned" * self.untuned


def choose_rows(out: Path, records: Sequence[Record]) -> list[Row]:
    """The rows of one board's records, which come oldest first."""
    records = _without_earlier_metrics(records)
    # The first release recorded no pins, but a study that has since gone on tells them.
    of_study = {record.search.study: record.search.pins for record in records if record.search}
    models = {(record.model, record.external): record.plugin.code for record in records}
    similarities = {record.similarity: _code(record)[1] for record in records}

    def pins(record: Record) -> dict[str, Any]:
        if record.search:
            return of_study[record.search.study]
        return record.tuned_start.pins if record.tuned_start else record.variant

    rows = []
    for runs in group_by(records, lambda r: (r.model, r.external, r.similarity)):
        newest = models[runs[0].model, runs[0].external], similarities[runs[0].similarity]
        for age, alike in enumerate(_by_side_data(runs)):
            earlier = ("side data" + f" {age}" * (age > 1),) * bool(age)
            groups = group_by(alike, lambda r: canonical(not r.search, not r.tuned_start, pins(r)))
            rows += [_choose(out, rivals, newest, earlier, pins(rivals[0])) for rivals in groups]
    shared = [k for k, v in rows[0].pins.items() if all((k, v) in r.pins.items() for r in rows)]
    return [replace(row, captioned=shared) for row in rows] if len(rows) > 1 else rows


def is_superseded(record: Record, records: Sequence[Record]) -> bool:
    """Whether the model's latest run among `records` has other code, side data or metric code."""
    names = attrgetter("dataset", "protocol", "model", "external", "similarity")
    latest = next(other for other in reversed(records) if names(other) == names(record))
    if record.metric_plugin:
        alike = [r for r in records if (r.dataset, r.protocol) == (record.dataset, record.protocol)]
        if record.metric_plugin.code != _metric_codes(alike)[record.metric]:
            return True
    return _code(latest) != _code(record) or not _same_side_data(latest, record)


def best_of(candidates: Iterable[Row]) -> Row:
    """Of the largest search, and there the best on validation.

    Each fold chooses alone, since one fold's validation is another's test.
    """
    by_fold = group_by(
        sorted(candidates, key=lambda row: row.first.fold or 0), lambda row: row.first.fold
    )
    chosen = [
        max(rows, key=lambda row: (_trials(row.first), row.valid, row.seeds)) for rows in by_fold
    ]
    seeds = min(row.seeds for row in chosen)
    return Row(chosen[0].out, tuple(record for row in chosen for record in row.records[:seeds]))


def count_tried(candidates: Sequence[Row]) -> int:
    """The settings that validation compared for the best of them, in the fold that had most."""
    counts = []
    for rows in group_by(candidates, lambda row: row.first.fold):
        best = best_of(rows).first
        earlier = best.tuned_start.trials if best.tuned_start else 0
        counts.append(_trials(best) or earlier + len({canonical(row.settings) for row in rows}))
    return max(counts)


def shared_metrics(*rows: Row) -> list[str]:
    """The test metrics that every run of these rows has."""
    tests = [record.test for row in rows for record in row.records]
    return [name for name in tests[0] if all(name in test for test in tests)]


def group_by[T](things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def canonical(*values: Any) -> str:
    """One text for equal JSON values, whatever the order of their keys."""
    return json.dumps(values, sort_keys=True)


def _code(record: Record) -> tuple[str, str | None]:
    return record.plugin.code, record.similarity_plugin.code if record.similarity_plugin else None


def _metric_codes(records: Sequence[Record]) -> dict[str, str]:
    """The code that each plugin metric was last measured with."""
    return {record.metric: record.metric_plugin.code for record in records if record.metric_plugin}


def _without_earlier_metrics(records: Sequence[Record]) -> list[Record]:
    """A figure from a metric's earlier code must not be ranked against one from its latest."""
    codes, kept = _metric_codes(records), []
    for record in records:
        if record.metric_plugin and record.metric_plugin.code != codes[record.metric]:
            test = {name: value for name, value in record.test.items() if name != record.metric}
            kept.append(record.model_copy(update={"test": test}))
        else:
            kept.append(record)
    return kept


def _by_side_data(records: Sequence[Record]) -> list[list[Record]]:
    """The runs that agree on the side data that they used, the newest group first."""
    kinds = group_by(reversed(records), lambda r: canonical(r.side_data, r.data.fingerprint))
    groups: list[list[list[Record]]] = []
    for kind in kinds:
        fitting = (g for g in groups if all(_same_side_data(kind[0], other[0]) for other in g))
        if home := next(fitting, None):
            home.append(kind)
        else:
            groups.append([kind])
    members = [{record.id for kind in group for record in kind} for group in groups]
    return [[record for record in records if record.id in ids] for ids in members]


def _same_side_data(one: Record, other: Record) -> bool:
    if one.side_data is None or other.side_data is None:
        # The first release did not record what a model read.
        reads_none = {} in (one.side_data, other.side_data)
        return reads_none or one.data.fingerprint == other.data.fingerprint
    return all(other.side_data.get(part, own) == own for part, own in one.side_data.items())


def _choose(
    out: Path,
    records: list[Record],
    newest: tuple[str, str | None],
    earlier: tuple[str, ...],
    pins: dict[str, Any],
) -> Row:
    """Only one code competes: the newest, or else the last that this row has."""
    code = newest if newest in map(_code, records) else _code(records[-1])
    records = [record for record in records if _code(record) == code]
    by_settings = group_by(records, lambda r: canonical(r.params, r.similarity_params))
    candidates = tuple(
        _latest_of_each_seed(out, same)
        for group in by_settings
        for same in group_by(
            group, lambda r: (r.metric, _trials(r), r.fold, r.tuned_start and r.tuned_start.epoch)
        )
    )
    best = best_of(candidates)
    earlier = ("code",) * (code != newest) + earlier
    return Row(out, best.records, candidates, count_tried(candidates), earlier, pins)


def _latest_of_each_seed(out: Path, records: list[Record]) -> Row:
    latest = {record.seed: record for record in records}
    return Row(out, tuple(latest[seed] for seed in sorted(latest)))


def _trials(record: Record) -> int:
    return record.search.trials if record.search else 0
