"""The rows that a paper asks for, and what the records already hold of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from benchbed.base.terminal import counted
from benchbed.errors import UserError
from benchbed.experiment.run import Run
from benchbed.experiment.tuned import is_current
from benchbed.results.record import Record
from benchbed.results.rows import Row, canonical, choose_rows, group_by
from benchbed.search.space import Space


@dataclass(frozen=True, eq=False)
class Wanted:
    """One model on one dataset."""

    label: str
    runs: Sequence[Run]
    """One for each fold, or just one."""
    trials: int
    """With none, its settings are run as they are."""
    seeds: int

    def row(self, out: Path, records: Sequence[Record]) -> Row | None:
        """As far as the records go. None until every fold has a figure."""
        folds = [self._best(run, records) for run in self.runs]
        if not all(folds):
            return None
        chosen = [record for fold in folds for record in fold[: min(map(len, folds))]]
        first = chosen[0]
        pins = {
            key: first.settings[key] for key in self.runs[0].recipe.pins if key in first.settings
        }
        return replace(choose_rows(out, chosen)[0], pins=pins)

    def missing(self, records: Sequence[Record]) -> list[Run]:
        """Each search that is not complete, or else each seed that has not been run."""
        found = {run: self._best(run, records) for run in self.runs}
        if self.trials:
            return [run for run in self.runs if not self._is_complete(run, found[run])]
        return [
            replace(run, seed=seed)
            for run in self.runs
            for seed in range(self.seeds)
            if all(record.seed != seed for record in found[run])
        ]

    def status(self, records: Sequence[Record]) -> str:
        if not (missing := self.missing(records)):
            return "done"
        if not self.trials:
            return counted(len(missing), "run")
        trials = sum(self._spaces[run].budget(self.trials) for run in missing)
        return f"{counted(trials, 'trial')} in all, {counted(self.seeds, 'seed')}"

    @cached_property
    def _spaces(self) -> dict[Run, Space]:
        return {run: Space(run) for run in self.runs}

    def _best(self, run: Run, records: Sequence[Record]) -> list[Record]:
        """The seeds of one recipe: of a complete search if there is one, and then the largest."""
        fitting = (r for r in records if r.seed < self.seeds and is_current(r, run))
        groups = group_by(
            filter(run.is_tested_as, fitting),
            lambda r: canonical(r.settings, r.model_dump(include={"search", "tuned_start"})),
        )
        candidates = [
            sorted({record.seed: record for record in group}.values(), key=lambda r: r.seed)
            for group in reversed(groups)
            if self._was_chosen_as_asked(run, group[0])
        ]
        return max(
            candidates,
            key=lambda own: (self._is_complete(run, own), _trials(own[0]), len(own)),
            default=[],
        )

    def _is_complete(self, run: Run, records: Sequence[Record]) -> bool:
        budget = self._spaces[run].budget(self.trials) if self.trials else 0
        if len(records) < self.seeds or _trials(first := records[0]) < budget:
            return False
        return not (first.search and first.search.cut_short)

    def _was_chosen_as_asked(self, run: Run, record: Record) -> bool:
        recipe, search = run.recipe, record.search
        if record.tuned_start != run.tuned or bool(search) != bool(self.trials):
            return False
        if search:
            axes = self._spaces[run].axes
            if search.pins.keys() != recipe.pins.keys() or axes.keys() - record.settings.keys():
                return False
            if search.space not in (None, {key: str(axis.range) for key, axis in axes.items()}):
                return False
            won = {key: record.settings[key] for key in axes}
            try:
                recipe = self._spaces[run].with_settings(won, search.doublings)
            except UserError:
                return False
        # A setting that is newer than the record changes nothing while it is at its default.
        return not recipe.pins.keys() - record.settings.keys() and all(
            recipe.settings.get(key) == value for key, value in record.settings.items()
        )


def _trials(record: Record) -> int:
    return record.search.trials if record.search else 0
