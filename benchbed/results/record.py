"""The record of one run: the stored format that every board is derived from."""

import math
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from benchbed.base.settings import Frozen
from benchbed.registry import Origin

FORMAT = 1

type Edge = Literal["low", "high"]


class DataSummary(Frozen):
    users: int
    items: int
    interactions: int
    fingerprint: str
    """Of the interactions, the users' attributes and the items' categories."""
    interactions_fingerprint: str | None = None
    """Of the interactions alone, which decide the board. The first release did not record it."""


class Seconds(Frozen):
    """All are null for an external model."""

    train: float | None
    """The tested fit, without validation."""
    epoch: float | None
    """The median epoch; null for a model that has none."""
    evaluate: float | None
    """The test pass."""


class Curves(Frozen):
    """The fit that chose the epoch. Empty for a model that has no epochs."""

    loss: list[float] = []
    """One per epoch, from the first."""
    losses: dict[str, list[float | None]] = {}
    """The named parts of `loss`, if `fit` yields them, with null where an epoch lacks one."""
    valid_epochs: list[int] = []
    valid: list[dict[str, float]] = []
    """The protocol's headline metrics after each of `valid_epochs`."""

    @model_validator(mode="after")
    def _one_check_for_each_epoch(self) -> Self:
        if len(self.valid) != len(self.valid_epochs):
            raise ValueError("valid and valid_epochs differ in length")
        return self


class Search(Frozen):
    """The search that a record's settings won."""

    study: str
    trials: int
    """Complete, pruned or diverged, but not killed."""
    scores: list[float | None] = []
    """Each trial's validation score, in order; null where it was pruned or failed."""
    pins: dict[str, Any] = {}
    """The model's and the similarity's settings that the user fixed, under their `--set` keys."""
    space: dict[str, str] | None = None
    """The range of each setting that was searched, in words. Null where not recorded."""
    exhaustive: bool = False
    """Whether every point of that space was tried."""
    edges: dict[str, Edge] = {}
    """The winner's settings that lie at an end of their range, though they could go past it."""
    longer: list[float | None] = []
    """The winner's validation score with 2, 4 and 8 times its epochs; null where the fit failed."""
    cut_short: bool = False
    """Whether time ran out before a longer fit that was due."""

    @property
    def doublings(self) -> int:
        """How often the epochs were doubled in the fit that won. The shortest wins a tie."""
        scores = [-math.inf if score is None else score for score in self._by_length]
        return scores.index(max(scores))

    @property
    def last_doubling(self) -> tuple[float, float] | None:
        """The best score before the longest fit, and that fit's own."""
        *shorter, last = self._by_length
        before = [score for score in shorter if score is not None]
        return (max(before), last) if before and last is not None else None

    @property
    def _by_length(self) -> list[float | None]:
        return [max((s for s in self.scores if s is not None), default=None), *self.longer]

    def is_same(self, other: Search | None) -> bool:
        """The study decides the space, which older records lack."""
        fields = {"study", "trials", "scores", "pins", "longer"}
        return bool(other and self.model_dump(include=fields) == other.model_dump(include=fields))


class TunedStart(Frozen):
    """The search whose winner a `--tuned` run started from."""

    study: str
    trials: int
    pins: dict[str, Any] = {}
    epoch: int | None = None
    """The winner's epoch, if the run kept it, and so chose none on validation."""


class Record(Frozen):
    format: int = FORMAT
    id: str = Field(pattern=r"^[\w-][\w.-]{0,200}$")
    """Unique, and the stem of the record's two files."""
    created: str
    """UTC, in ISO 8601."""
    model: str
    external: bool = False
    """Whether it ran elsewhere, so that only its lists were tested and `valid` is empty."""
    similarity: str | None
    other_similarity: bool = False
    """Whether that is known not to be the model's default, and so is part of its typed name."""
    dataset: str
    protocol: str
    fold: int | None = None
    """Which of the `folds` splits of a cross-validation was tested, from 0."""
    folds: int | None = None
    seed: int
    uses_seed: bool | None = None
    """Whether the fit drew random numbers or read its seed; null where that was not recorded."""
    device: str
    params: dict[str, Any]
    log_settings: list[str] | None = None
    """The keys of those whose range is logarithmic. Null where not recorded."""
    preset: str | None = None
    refit: bool
    growth: float | None = None
    """The tested fit's `Model.growth`."""
    data: DataSummary
    side_data: dict[str, str | None] | None = None
    """A hash of each part that the model read, null for a missing one. Null where not recorded."""
    protocol_side_data: dict[str, str | None] = {}
    metric: str
    """The validation metric that chose the epoch and, in a search, the settings."""
    asked_metric: str | None = None
    """The one that `--metric` named, which was measured beside the protocol's own."""
    metric_plugin: Origin | None = None
    also_tested: dict[str, str | None] = {}
    """Further metrics of the test pass, which chose nothing. A plugin's has its code and data."""
    headline: list[str]
    """The protocol's main metrics, which a board shows. It is sorted by the first."""
    valid: dict[str, float]
    test: dict[str, float]
    best_epoch: int | None
    seconds: Seconds
    search: Search | None = None
    variant: dict[str, Any] = {}
    """The pins in the name that the user gave the model."""
    tuned_start: TunedStart | None = None
    dataset_params: dict[str, Any]
    similarity_params: dict[str, Any] | None
    protocol_params: dict[str, Any]
    changed: dict[str, Any]
    """The dataset and protocol settings that are not defaults, under their `--set` keys."""
    validation_only: list[str] = []
    """The keys of those that shaped the validation part, and not the test."""
    plugin: Origin
    """The model's."""
    similarity_plugin: Origin | None
    protocol_plugin: Origin
    dataset_plugin: Origin | None = None
    """Null for the user's own tables."""
    counts: dict[str, int]
    """Of the test pass: `users` averaged, `cold_users` left out, `cold_items`, and so on."""
    curves: Curves
    peak_memory_mb: float | None
    versions: dict[str, str]
    hardware: dict[str, str]

    @model_validator(mode="after")
    def _holds_its_headline(self) -> Self:
        if not self.headline or any(name not in self.test for name in self.headline):
            raise ValueError("a headline metric is missing from test")
        if self.headline[0] not in self.valid and not self.external:
            raise ValueError("the main metric is missing from valid")
        return self

    @model_validator(mode="after")
    def _is_one_of_its_folds(self) -> Self:
        if self.fold not in (range(self.folds) if self.folds else [None]):
            raise ValueError("fold is not one of folds")
        return self

    @property
    def settings(self) -> dict[str, Any]:
        """The model's and the similarity's, under their `--set` keys."""
        similarity = self.similarity_params or {}
        return self.params | {f"similarity.{key}": value for key, value in similarity.items()}

    @property
    def machine(self) -> str:
        """The hardware that the times come from."""
        if self.external:
            return "unknown"
        if "gpu" in self.hardware or self.device != "cpu":
            return self.hardware.get("gpu", self.device)
        threads = self.hardware.get("threads", "?")
        return f"{self.hardware.get('cpu') or 'cpu'}, {threads} thread{'s' * (threads != '1')}"
