"""`on_epoch=`: showing each epoch to a user's function, which must not disturb the fit."""

from dataclasses import replace

from benchbed.base.settings import spell
from benchbed.evaluation.scorer import scoring
from benchbed.experiment.loop import Epoch, OnEpoch
from benchbed.experiment.run import Run
from benchbed.ops.seeding import seeded


def watching(run: Run, own: OnEpoch, users: OnEpoch | None, trial: str | None = None) -> OnEpoch:
    """Call the user's function, if there is one, and then benchbed's `own`, which may prune."""
    if users is None:
        return own
    benchmark, recipe = run.benchmark, run.recipe
    pins = [f"{key}={spell(value)}" for key, value in {**benchmark.changed, **recipe.pins}.items()]
    words = [benchmark.dataset, run.protocol, recipe.name, *pins]
    words += [f"fold {benchmark.fold}"] * bool(benchmark.folds)
    words += [f"seed {run.seed}" if trial is None else f"trial {trial}"]

    def on_epoch(epoch: Epoch) -> None:
        name = " ".join(words) + " refit" * epoch.refit
        shown = replace(epoch, name=name, losses=dict(epoch.losses), valid=dict(epoch.valid))
        n_items = benchmark.split.valid.fitted.n_items
        with seeded(epoch.number, run.device), scoring(epoch.model, recipe.name, n_items):
            users(shown)
        own(epoch)

    return on_epoch
