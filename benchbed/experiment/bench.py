"""A dataset under a protocol: split once, and shared by every model, trial and seed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from benchbed.data.corpus import Corpus
from benchbed.data.loading import DataSource
from benchbed.data.split import Fold, Split
from benchbed.errors import PluginError
from benchbed.kinds.guard import blame
from benchbed.kinds.protocol import Protocol
from benchbed.registry import Entry
from benchbed.results.record import DataSummary, Origin
from benchbed.settings import Params

_MOST_VALIDATED_USERS = 10_000


@dataclass(frozen=True, eq=False)
class Bench:
    dataset: str
    dataset_params: dict[str, Any]
    data: DataSummary
    protocol_entry: Entry
    protocol: Protocol[Any]
    split: Split
    changed: dict[str, Any]
    """The dataset and protocol settings that are not defaults, under their `--set` keys."""
    notes: tuple[str, ...]
    dataset_origin: Origin | None = None

    @cached_property
    def validation(self) -> Fold:
        """What choices are made on. Ranking every item for more users would outlast training."""
        fold = self.split.valid
        if fold.negatives is None and len(fold.users) > _MOST_VALIDATED_USERS:
            return fold.sample(_MOST_VALIDATED_USERS)
        return fold


def make_bench(source: DataSource, entry: Entry, settings: Mapping[str, Any]) -> Bench:
    """Load a dataset and split it by the protocol `entry`, which `settings` are for."""
    protocol = entry.cls(entry.cls.settings_type.parse(settings, entry.name))
    corpus = source.load()
    with blame(entry.name, "split"):
        split = protocol.split(_read_only(corpus))
        if not isinstance(split, Split):
            raise PluginError(f"{entry.name}.split returned {type(split).__name__}, not a Split.")
        if leak := split.leak():
            raise PluginError(f"{entry.name}.split leaks: {leak}.")
    summary = DataSummary(
        users=corpus.n_users,
        items=corpus.n_items,
        interactions=len(corpus.users),
        fingerprint=corpus.fingerprint,
    )
    return Bench(
        dataset=source.name,
        dataset_params=source.params.model_dump(mode="json"),
        data=summary,
        protocol_entry=entry,
        protocol=protocol,
        split=split,
        changed=_changed("data", source.params) | _changed("protocol", protocol.params),
        notes=(*corpus.notes, *split.notes),
        dataset_origin=source.origin,
    )


def _read_only(corpus: Corpus) -> Corpus:
    """Other protocols split the same arrays."""
    for owner in (corpus, corpus.catalogue):
        for array in vars(owner).values():
            if isinstance(array, np.ndarray):
                array.flags.writeable = False
    return corpus


def _changed(scope: str, params: Params) -> dict[str, Any]:
    values = params.model_dump(mode="json", exclude_defaults=True)
    return {f"{scope}.{name}": value for name, value in values.items()}
