"""The recipes that a study may try."""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from benchbed.base.guard import blame
from benchbed.base.settings import Params, Range
from benchbed.errors import BenchbedError, PluginError
from benchbed.experiment.recipe import Recipe
from benchbed.experiment.run import Run
from benchbed.experiment.settings import in_scope, scoped, settings_type
from benchbed.results.record import Edge
from benchbed.search.axis import Axis, Point, as_stored

_IN_EPOCHS = {"epochs", "validate_every", "patience"}


class Space:
    """An axis for each setting of a run's model and similarity that its pins leave free."""

    def __init__(self, run: Run) -> None:
        self._recipe, self._data = run.recipe, run.benchmark.split.valid.fitted
        self.axes = self._axes()
        self.distributions = {key: axis.distribution for key, axis in self.axes.items()}
        self.start: Point = {key: as_stored(run.recipe.settings[key]) for key in self.axes}
        self.defaults = {
            k: stored for k, stored in self.start.items() if self.axes[k].holds(stored)
        }
        """The first trial. It lacks the defaults that follow the data out of their range."""

    def budget(self, trials: int) -> int:
        """`trials`, unless there are fewer distinct settings to try."""
        size = math.prod(axis.size for axis in self.axes.values())
        return int(min(trials, size + (len(self.defaults) < len(self.axes))))

    def recipe(self, point: Point, doublings: int = 0) -> Recipe:
        settings = {key: self.axes[key].value(stored) for key, stored in point.items()}
        return self.with_settings(settings, doublings)

    def with_settings(self, settings: Mapping[str, Any], doublings: int) -> Recipe:
        """Each doubling stretches whatever counts in epochs and is neither pinned nor searched."""
        recipe = self._recipe.settle(self._data, settings)
        if not doublings:
            return recipe
        free = _IN_EPOCHS - {*self._recipe.pins, *self.axes}
        longer = {key: recipe.params[key] * 2**doublings for key in free}
        return self._recipe.settle(self._data, {**settings, **longer})

    def edges(self, point: Point) -> dict[str, Edge]:
        """The settings at an end of their range, unless the model takes no value beyond it."""
        edges: dict[str, Edge] = {}
        for key, stored in point.items():
            if (beyond := self.axes[key].beyond(stored)) is not None:
                with suppress(BenchbedError):
                    self.recipe(point | {key: beyond})
                    edges[key] = "low" if beyond < stored else "high"
        return edges

    def _axes(self) -> dict[str, Axis]:
        model, similarity, pins = self._recipe.model, self._recipe.similarity, self._recipe.pins
        with blame(model.name, "search_space"):
            ranges = model.cls.search_space(self._data.unread(), similarity and similarity.cls)
            ranges = dict(ranges)
        with blame(model.name, "its settings"):
            defaults = settings_type(model)(**self._recipe.params)
            ranges |= defaults.brought(self._recipe.params, self._data.unread())[1]
            fixed = {*pins, *defaults.implied(pins), *defaults.idle()}
        axes = _make_axes(model.name, settings_type(model), ranges, fixed)
        if similarity:
            settings, pinned = settings_type(similarity), in_scope("similarity", pins)
            axes |= scoped(
                "similarity", _make_axes(similarity.name, settings, settings.space(), pinned)
            )
        return axes


def _make_axes(
    owner: str, settings: type[Params], ranges: Mapping[str, Range], pinned: Collection[str]
) -> dict[str, Axis]:
    """The axes of the ranges that the user has not pinned."""
    if unknown := ranges.keys() - settings.model_fields.keys():
        raise PluginError(f"{owner} searches {min(unknown)!r}, which is not one of its settings.")
    axes = {}
    for name in sorted(ranges.keys() - set(pinned)):
        with blame(owner, f"the range of {name}"):
            axes[name] = Axis(ranges[name], settings.model_fields[name].annotation)
    return axes
