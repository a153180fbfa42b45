"""The search for one row's best recipe: ask and tell, on a journal that outlives any kill."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import JournalStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from benchbed.errors import BenchbedError
from benchbed.experiment.loop import Validation
from benchbed.experiment.recipe import Recipe
from benchbed.experiment.run import Run
from benchbed.results.convergence import last_quarter, wants_longer
from benchbed.results.record import Search
from benchbed.search.identity import find_journal, study_identity
from benchbed.search.journal import Journal, sole_writer
from benchbed.search.pruning import Bar
from benchbed.search.sampler import Sampler
from benchbed.search.space import Space
from benchbed.search.tasks import Failed, Scored


@contextmanager
def open_study(run: Run, out: Path) -> Iterator[Study]:
    """The study under `out` that has this run's identity. It is new if there is none."""
    space = Space(run)
    path, changed = find_journal(run, study_identity(run, space), out)
    with sole_writer(path), _quiet_optuna():
        yield Study(run, space, path, changed)


class Study:
    def __init__(self, run: Run, space: Space, path: Path, changed: list[str]) -> None:
        self.run, self.space, self.path = run, space, path
        self.changed = changed
        """Why an earlier study of the same names was not resumed."""
        self._identity, name = study_identity(run, space), path.stem
        try:
            self._journal = Journal(path)
            self._storage = JournalStorage(self._journal)
        except ValueError, LookupError, TypeError:
            raise BenchbedError(f"{path} is damaged. Delete it to start its study anew.") from None
        self._study = optuna.create_study(
            storage=self._storage, study_name=name, direction="maximize", load_if_exists=True
        )
        self._id = self._storage.get_study_id_from_name(name)
        if "identity" not in self._study.user_attrs:
            self._study.set_user_attr("identity", self._identity)
        self._sampler = Sampler(space.axes, space.start)
        for trial in self.finished:
            self._sampler.tell(trial)
        self._killed = [trial.number for trial in self._trials(TrialState.RUNNING)]

    @property
    def finished(self) -> list[FrozenTrial]:
        return self._trials(TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)

    @property
    def best(self) -> FrozenTrial | None:
        """The earliest of the best complete trials, so the defaults win a tie."""
        complete = self._trials(TrialState.COMPLETE)
        return max(complete, key=lambda trial: trial.values[0], default=None)

    @property
    def winner(self) -> FrozenTrial | None:
        """The best trial, unless a longer fit of one that was the best before is better still."""
        return max(self._trials(TrialState.COMPLETE), key=self._top_score, default=None)

    def summary(self) -> Search:
        winner, trials = self.winner, len(self.finished)
        edges = self.space.edges(winner.params) if winner and trials > 1 else {}
        update = {"edges": edges, "cut_short": self.wants_longer()}
        return self._search_of(winner).model_copy(update=update)

    def best_fit(self, trial: FrozenTrial) -> tuple[Recipe, Validation]:
        """A complete trial at the length that validates best."""
        doublings = self._search_of(trial).doublings
        fit = [trial.user_attrs["choice"], *self.longer_fits(trial)][doublings]
        return self.space.recipe(trial.params, doublings), Validation(**fit)

    def wants_longer(self) -> bool:
        """Whether the best trial is due a fit with twice the epochs."""
        if not (best := self.best):
            return False
        recipe, fit = self.best_fit(best)
        curve = last_quarter(fit.curves, fit.best_epoch, self.run.selects_on, recipe.params)
        return wants_longer(self._search_of(best), curve)

    def longer_fits(self, trial: FrozenTrial) -> list[dict[str, Any]]:
        """Each as a `Validation`, or else as its `error`."""
        return list(self._storage.get_study_user_attrs(self._id).get(_longer_key(trial), ()))

    def longer_scores(self, trial: FrozenTrial) -> list[float | None]:
        """None for a fit that failed."""
        return [fit.get("valid", {}).get(self.run.selects_on) for fit in self.longer_fits(trial)]

    def tell_longer(self, result: Scored | Failed) -> None:
        """Kept beside the trials, so that it takes none of the budget and steers no sampler."""
        assert self.best
        if isinstance(result, Failed):
            fit = {"error": result.reason}
        else:
            assert result.validation
            fit = result.validation.model_dump()
        self._study.set_user_attr(_longer_key(self.best), [*self.longer_fits(self.best), fit])
        self._journal.save()

    def bar(self, trial: FrozenTrial) -> Bar:
        """What prunes the trial. Nothing prunes the defaults."""
        return self._sampler.bar(trial) if trial.number else Bar()

    def ask(self) -> FrozenTrial:
        """The next trial: one that a kill cut short, or else the defaults, or else a new point."""
        trials = self._trials(*TrialState)
        if self._killed:
            return trials[self._killed.pop(0)]
        point = self._sampler.ask(trials) if trials else self.space.defaults
        distributions = {key: self.space.distributions[key] for key in point}
        trial = create_trial(state=TrialState.RUNNING, params=point, distributions=distributions)
        trial_id = self._storage.create_new_trial(self._id, trial)
        self._journal.save()
        return self._storage.get_trial(trial_id)

    def put_back(self, number: int) -> None:
        """Leave a trial unfinished, for `ask` to hand out again."""
        self._killed.append(number)

    def tell(self, number: int, result: Scored | Failed) -> None:
        storage = self._storage
        trial_id = storage.get_trial_id_from_study_id_trial_number(self._id, number)
        if isinstance(result, Failed):
            storage.set_trial_user_attr(trial_id, "error", result.reason)
            storage.set_trial_state_values(trial_id, TrialState.FAIL)
        else:
            for epoch, score in result.curve.items():
                storage.set_trial_intermediate_value(trial_id, epoch, score)
            storage.set_trial_user_attr(trial_id, "seconds", result.seconds)
            if result.validation:
                storage.set_trial_user_attr(trial_id, "choice", result.validation.model_dump())
            state = TrialState.COMPLETE if result.validation else TrialState.PRUNED
            storage.set_trial_state_values(trial_id, state, [result.score])
        self._journal.save()
        self._sampler.tell(storage.get_trial(trial_id))

    def _search_of(self, trial: FrozenTrial | None) -> Search:
        finished = self.finished
        return Search(
            study=self.path.stem,
            trials=len(finished),
            scores=[t.value if t.state == TrialState.COMPLETE else None for t in finished],
            pins=self._identity["pins"],
            space={key: str(axis.range) for key, axis in self.space.axes.items()},
            exhaustive=self.space.budget(len(finished) + 1) <= len(finished),
            longer=self.longer_scores(trial) if trial else [],
        )

    def _top_score(self, trial: FrozenTrial) -> float:
        return max(s for s in (trial.value, *self.longer_scores(trial)) if s is not None)

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False, states=states)


def _longer_key(trial: FrozenTrial) -> str:
    return f"longer fits of trial {trial.number}"


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
