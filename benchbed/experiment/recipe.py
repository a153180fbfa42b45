"""A model with its similarity and all their settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from benchbed import registry
from benchbed.base.guard import blame
from benchbed.base.settings import Params, spell
from benchbed.data.trainset import TrainSet
from benchbed.errors import Unfit, UserError
from benchbed.experiment.benchmark import Benchmark
from benchbed.experiment.settings import Settings, in_scope, scoped, settings_type
from benchbed.kinds.model import Model
from benchbed.kinds.similarity import UserSimilarity
from benchbed.registry import Entry
from benchbed.registry.loose_files import install, sources_of


@dataclass(frozen=True)
class Recipe:
    model: Entry
    similarity: Entry | None = None
    pins: Settings = field(default_factory=dict)
    """The settings that the user fixed, under their `--set` keys."""
    preset: str | None = None
    settings: Settings = field(default_factory=dict)
    """Every setting, as the plain value that a record holds. `settle` fills them in."""
    variant: Settings = field(default_factory=dict)
    """The pins that are part of the model's name, as in `nacf:layers=1`."""
    start: Settings = field(default_factory=dict)
    """A tuned row's settings, which stand in for the defaults."""

    def __str__(self) -> str:
        return " ".join([self.name, *(f"{k}={spell(v)}" for k, v in self.variant.items())])

    @property
    def name(self) -> str:
        return self.model.name + (f" ({self.similarity.name})" if self.similarity else "")

    @property
    def params(self) -> dict[str, Any]:
        return in_scope("", self.settings)

    @property
    def similarity_params(self) -> dict[str, Any]:
        return in_scope("similarity", self.settings)

    @property
    def needs(self) -> tuple[str, ...]:
        """What the data must have for the model, its similarity and the chosen settings."""
        similarity = self.similarity and self.similarity.cls
        with blame(self.model.name, "needs_with"):
            own = self.model.cls.needs_with(
                similarity, in_scope("", {**self.pins, **self.settings})
            )
        return (*own, *(similarity.needs if similarity else ()))

    @property
    def log_settings(self) -> list[str]:
        ranges = settings_type(self.model).space()
        if self.similarity:
            ranges |= scoped("similarity", settings_type(self.similarity).space())
        return [key for key, span in ranges.items() if span.log]

    def require_fit(self, benchmark: Benchmark, refit: bool = True) -> None:
        """Refuse data that lacks what the model needs, and a protocol that cannot test it."""
        name, cls, split = self.model.name, self.model.cls, benchmark.split
        protocol, fold = benchmark.protocol_entry.name, split.test_fold(refit)
        split.valid.fitted.require(self.needs, str(self), benchmark.dataset)
        if "order" in cls.needs and not split.in_order:
            raise Unfit(
                f"{name} predicts what comes next, and this split of {protocol} does not hold out "
                "each user's latest items. Use --protocol loo, or full with protocol.split=last."
            )
        if fold.histories_for(cls.needs) is None:
            return
        what = protocol if fold.new_users else f"a temporal {protocol}"
        if not cls.takes_histories():
            raise Unfit(
                f"{name} has no score_histories(), so it cannot score the histories that "
                f"{what if fold.by_history else '--no-refit'} keeps from its fit."
            )
        if self.similarity and issubclass(self.similarity.cls, UserSimilarity):
            raise Unfit(
                f"{self.similarity.name} compares users by who they are, and {what} scores them "
                "by their items alone."
            )

    def require_new_users(self) -> None:
        """Refuse a model that cannot score a user from a list of items."""
        if not self.model.cls.takes_histories():
            raise Unfit(
                f"{self.model.name} can score only the users that it was fitted on, as it has no "
                "score_histories(). Fit it on data that holds the user, or take a model such as "
                "ease."
            )
        if self.similarity and issubclass(self.similarity.cls, UserSimilarity):
            raise Unfit(
                f"{self.similarity.name} compares users by who they are, so it cannot score one "
                "by their items alone."
            )

    def settle(self, data: TrainSet, settings: Settings | None = None) -> Recipe:
        """`settings` over the pins, over the preset, over the defaults for this training data."""
        model, similarity = self.model, self.similarity
        chosen = {**self.pins, **(settings or {})}
        own = in_scope("", chosen)
        with blame(model.name, "defaults"):
            asked = dict(model.cls.presets.get(self.preset, {})) | in_scope("", self.start)
            asked |= settings_type(model).implied(own) | own
            values = self._defaults(data.unread(), asked) | asked
        params = settings_type(model).parse(values, model.name)
        settled = params.model_dump(mode="json")
        if similarity:
            with blame(model.name, "its settings"):
                _require_similarity(model, params, similarity)
            parsed = settings_type(similarity).parse(
                in_scope("similarity", {**self.start, **chosen}), similarity.name
            )
            settled |= scoped("similarity", parsed.model_dump(mode="json"))
        return replace(self, settings=settled)

    def make(self, device: torch.device, seed: int) -> Model[Any]:
        """A new model that has not been built or fitted."""
        model, entry = self.model, self.similarity
        # Two loose files may each have a helper of one name, which they import as they run.
        install(sources_of(model.cls) | (sources_of(entry.cls) if entry else {}))
        with blame(model.name, "__init__"):
            similarity = entry and entry.cls(settings_type(entry)(**self.similarity_params))
            params = settings_type(model)(**self.params)
            made: Model[Any] = model.cls(params, device, seed, similarity)
        return made

    def _defaults(self, data: TrainSet, asked: Settings) -> dict[str, Any]:
        cls = self.model.cls
        values = settings_type(self.model).following(data) | _data_defaults(cls, "defaults", data)
        if self.similarity:
            values |= _data_defaults(cls, "similarity_defaults", data, self.similarity.cls)
        return values | settings_type(self.model).brought({**values, **asked}, data)[0]


def fitting_similarities(model: Entry, similarities: Sequence[Entry]) -> list[Entry]:
    """Those of the similarities that the model can take."""
    kind = model.cls.similarity_kind
    return [entry for entry in similarities if kind and issubclass(entry.cls, kind)]


def registered_similarities(model: Entry) -> list[Entry]:
    """Every installed similarity that loads and that the model can take."""
    loaded = [entry for _, entry in registry.survey("similarity") if isinstance(entry, Entry)]
    return fitting_similarities(model, loaded)


def combine(models: Sequence[Entry], similarities: Sequence[Entry]) -> list[Recipe]:
    """Each model with each named similarity that fits it, or else with its default."""
    for similarity in similarities:
        if not any(fitting_similarities(model, [similarity]) for model in models):
            raise Unfit(_misfit(similarity, models))
    recipes = []
    for model in models:
        if model.cls.similarity_kind is None:
            recipes.append(Recipe(model))
        elif chosen := fitting_similarities(model, similarities):
            recipes += [Recipe(model, similarity) for similarity in chosen]
        elif default := model.cls.default_similarity:
            recipes.append(Recipe(model, registry.resolve("similarity", default)))
        else:
            raise UserError(f"{model.name} needs a --similarity.")
    return recipes


def _misfit(similarity: Entry, models: Sequence[Entry]) -> str:
    takes = []
    for model in models:
        names = ", ".join(entry.name for entry in registered_similarities(model))
        takes.append(f"{model.name} takes {names or 'none'}")
    return f"The similarity {similarity.name!r} does not fit: {'; '.join(takes)}."


def _require_similarity(model: Entry, params: Params, similarity: Entry) -> None:
    for name in sorted(params.ruled_out(similarity.cls)):
        if (value := getattr(params, name)) != type(params).model_fields[name].default:
            others = registered_similarities(model)
            takers = [other.name for other in others if name not in params.ruled_out(other.cls)]
            raise Unfit(f"{name}={spell(value)} needs --similarity {' or '.join(takers)}.")


def _data_defaults(cls: type[Model[Any]], method: str, *arguments: Any) -> dict[str, Any]:
    """A default that a subclass declares stands over those that its base takes from the data."""
    author = next(base for base in cls.__mro__ if method in vars(base))
    known = getattr(author, "settings_type", cls.settings_type)
    return cls.settings_type.inherited(known, getattr(cls, method)(*arguments))
