"""From names to plugin classes, through entry points. Nothing is imported until it is asked for."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import Distribution, EntryPoint, distributions
from pathlib import Path
from typing import Any

from benchbed.base.guard import explain
from benchbed.base.settings import Frozen
from benchbed.base.terminal import say
from benchbed.errors import BenchbedError, PluginError, UserError, unknown_name
from benchbed.registry.code_hash import code_hash, revision
from benchbed.registry.loose_files import class_in, names_a_file

GROUPS = {
    "dataset": "benchbed.datasets",
    "model": "benchbed.models",
    "similarity": "benchbed.similarities",
    "protocol": "benchbed.protocols",
    "metric": "benchbed.metrics",
}


class Origin(Frozen):
    """Where a plugin's code came from."""

    distribution: str | None = None
    version: str | None = None
    file: str | None = None
    """The name of a loose file, for a plugin that is not installed."""
    hash: str | None = None
    """Of the source that defines the plugin, with the user's own modules that it imports."""
    revision: int | None = None
    """Null unless the plugin declares one."""

    @property
    def code(self) -> str:
        """Equal where the code counts as the same."""
        # The first release declared no revisions.
        revision = 1 if self.revision is None and self.distribution == "benchbed" else self.revision
        return f"source {self.hash}" if revision is None else f"revision {revision}"


@dataclass(frozen=True)
class Entry:
    """A loaded plugin under its main name."""

    kind: str
    name: str
    cls: Any
    origin: Origin


def names(kind: str) -> list[str]:
    """Every registered name of a kind, aliases included."""
    return sorted(entry_points()[kind])


def resolve(kind: str, wanted: str | type) -> Entry:
    """The plugin that a name, a `path/to/file.py:Class` or a class stands for."""
    if isinstance(wanted, type):
        return _from_class(kind, wanted)
    if names_a_file(wanted):
        return _from_class(kind, class_in(wanted, (_base(kind),), kind))
    return installed(kind, wanted)


def installed(kind: str, wanted: str) -> Entry:
    """The plugin registered under a name. No name makes this import a loose file."""
    registered = entry_points()[kind]
    name = wanted if wanted in registered else wanted.lower()
    if name not in registered:
        raise unknown_name(kind, wanted, registered)
    return _from_entry_points(kind, registered[name])


def stored(kind: str, name: str, origin: Origin, given: str | type | None) -> Entry:
    """The plugin behind a record or a saved model, or the one `given` in its place.

    Stored files may come from anyone, so their names are only looked up among the installed.
    """
    if given is not None:
        return resolve(kind, given)
    if origin.distribution is None:
        raise UserError(
            f"The {kind} {name} is not an installed plugin, and a stored file is never trusted to "
            f"name code. If you trust it, add --{kind} {origin.file or 'file.py'}:{name}"
        )
    if name not in names(kind):
        raise UserError(
            f"The {kind} {name!r} is not installed. It came from "
            f"{origin.distribution} {origin.version}."
        )
    return installed(kind, name)


def find(wanted: str | type) -> list[Entry]:
    """The plugins of any kind that a name, a `path/to/file.py:Class` or a class stands for."""
    if isinstance(wanted, str) and names_a_file(wanted):
        wanted = class_in(wanted, tuple(map(_base, GROUPS)), "plugin")
    if isinstance(wanted, str):
        kinds = kinds_with(wanted)
    elif not (kinds := [kind for kind in GROUPS if issubclass(wanted, _base(kind))]):
        raise PluginError(f"{wanted.__name__} subclasses no plugin class of benchbed.api.")
    return [resolve(kind, wanted) for kind in kinds]


def kinds_with(name: str) -> list[str]:
    """The kinds that have an installed plugin of this name, of which there is at least one."""
    if kinds := [kind for kind in GROUPS if {name, name.lower()} & set(names(kind))]:
        return kinds
    raise unknown_name("plugin", name, {known for kind in GROUPS for known in names(kind)})


def survey(kind: str) -> Iterator[tuple[str, Entry | BenchbedError]]:
    """Each plugin of a kind once, or the error that keeps it from loading."""
    for name in names(kind):
        try:
            entry = resolve(kind, name)
        except BenchbedError as error:
            yield name, error
        else:
            if entry.name == name:
                yield name, entry


def _from_entry_points(kind: str, points: list[EntryPoint]) -> Entry:
    point = points[0]
    owners = [point.dist for point in points if point.dist]
    if len(points) > 1:
        both = " and ".join(sorted(owner.name for owner in owners))
        raise PluginError(f"The {kind} {point.name!r} is registered by {both}. Uninstall one.")
    try:
        cls = point.load()
    except (Exception, SystemExit) as error:
        what = f"The {kind} {point.name!r} from {owners[0].name} failed to import"
        raise explain(what, error) from error
    _require_kind(kind, cls, point.name)
    main_names = (
        name
        for name, (other, *_) in sorted(entry_points()[kind].items())
        if other.value == point.value and name not in cls.aliases
    )
    origin = _origin(cls, distribution=owners[0].name, version=owners[0].version)
    return Entry(kind, next(main_names, point.name), cls, origin)


def _from_class(kind: str, cls: type) -> Entry:
    for points in entry_points()[kind].values():
        if points[0].value == f"{cls.__module__}:{cls.__qualname__}":
            return _from_entry_points(kind, points)
    _require_kind(kind, cls, cls.__name__)
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    origin = _origin(cls, file=Path(file).name if file else None)
    return Entry(kind, cls.__name__, cls, origin)


def _origin(cls: type, **where: Any) -> Origin:
    declared = revision(cls) if "revision" in vars(cls) else None
    return Origin(**where, hash=code_hash(cls), revision=declared)


def _base(kind: str) -> type:
    base: type = getattr(import_module(f"benchbed.kinds.{kind}"), kind.title())
    return base


def _require_kind(kind: str, cls: object, name: str) -> None:
    if not (isinstance(cls, type) and issubclass(cls, _base(kind))):
        raise PluginError(f"{name!r} is not a subclass of benchbed.api.{kind.title()}.")


@cache
def entry_points() -> dict[str, dict[str, list[EntryPoint]]]:
    """By kind and name. Several under one name are a clash."""
    kinds = {group: kind for kind, group in GROUPS.items()}
    found: dict[str, dict[str, list[EntryPoint]]] = {kind: {} for kind in GROUPS}
    seen = set()
    # importlib.metadata.entry_points() would fail as a whole on one distribution's malformed file.
    for distribution in distributions():
        try:
            points = [point for point in distribution.entry_points if point.group in kinds]
        except (OSError, TypeError, ValueError) as error:
            skipped = _name_of(distribution) or "a package"
            say(f"Skipped {skipped}: its entry_points.txt is malformed ({error}).", "yellow")
            continue
        if not points:
            continue
        if (owner := _name_of(distribution)) is None:
            say(f"Skipped the plugin {points[0].name!r}: its package has no name.", "yellow")
        # A package that lies twice on the path counts once, as it does for an import.
        elif (normal := re.sub(r"[-_.]+", "-", owner).lower()) not in seen:
            seen.add(normal)
            for point in points:
                found[kinds[point.group]].setdefault(point.name, []).append(point)
    return found


def _name_of(distribution: Distribution) -> str | None:
    try:
        name: str | None = distribution.metadata.get("Name")
    except AttributeError, OSError, TypeError, ValueError:
        return None
    return name
