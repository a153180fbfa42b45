"""The plugins that a user named, or all of them, with an account of what is left out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchbed import registry
from benchbed.errors import PluginError, Unfit, UserError
from benchbed.registry import Entry

Names = str | type | Iterable[str | type] | None
"""Plugins: a comma list, a class, or a list of names and classes."""


@dataclass
class Selection:
    skipped: dict[str, list[str]] = field(default_factory=dict)
    """What is left out, by reason."""

    def skip(self, what: str, reason: object) -> None:
        names = self.skipped.setdefault(str(reason), [])
        if what not in names:
            names.append(what)

    @contextmanager
    def skipping(self, what: str, named: bool) -> Iterator[None]:
        """Skip what does not fit. What is broken is skipped too, unless the user named it."""
        try:
            yield
        except (Unfit, PluginError) as error:
            if named and isinstance(error, PluginError):
                raise
            self.skip(what, error)

    def skip_lines(self) -> list[str]:
        return [f"Skipped {', '.join(names)}: {why}" for why, names in self.skipped.items()]

    def choose(self, kind: str, wanted: Names) -> list[Entry]:
        """The named plugins, or else every one that loads."""
        if not is_all(wanted):
            if entries := resolve_all(kind, wanted):
                return entries
            raise UserError(f"Name at least one {kind}, or say all.")
        entries = []
        for name, found in registry.survey(kind):
            if isinstance(found, Entry):
                entries.append(found)
            else:
                self.skip(name, found)
        return entries


def is_all(wanted: Any) -> bool:
    return wanted is None or (isinstance(wanted, str) and wanted == "all")


def refuse_dataset_as_model(models: Names, command: str) -> None:
    datasets = set(registry.names("dataset")) - set(registry.names("model"))
    if isinstance(models, str) and models in datasets:
        raise UserError(
            f"{models} is a dataset, and the models come first. "
            f"For every model on it: benchbed {command} all {models}"
        )


def resolve_all(kind: str, wanted: Names) -> list[Entry]:
    """The named plugins, each once."""
    if isinstance(wanted, str):
        wanted = [name.strip() for name in wanted.split(",") if name.strip()]
    listed = [wanted] if isinstance(wanted, type | Path) else list(wanted or ())
    entries: dict[str, Entry] = {}
    for name in listed:
        entry = registry.resolve(kind, name if isinstance(name, type) else str(name))
        if entries.setdefault(entry.name, entry).cls is not entry.cls:
            raise UserError(f"Two {kind} classes are called {entry.name}. Rename one.")
    return list(entries.values())
