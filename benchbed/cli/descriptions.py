"""What `list` and `show` say of plugins, as plain values that outlast the import of torch."""

from collections import defaultdict
from functools import partial
from importlib.metadata import EntryPoint
from typing import Any, TypedDict, get_args

from benchbed import registry
from benchbed.base.guard import blame
from benchbed.base.settings import spell
from benchbed.errors import BenchbedError
from benchbed.registry.loose_files import names_a_file
from benchbed.registry.remembered import remembered
lazy from benchbed.experiment.settings import settings_type


class Description(TypedDict):
    kind: str
    name: str
    summary: str
    aliases: list[str]
    origin: dict[str, Any]
    settings: list[list[str]]
    """Each one's name, default, range and meaning."""
    classes: list[str]
    """Its class and bases."""
    needs: list[str]
    similarity_kinds: list[str]
    default_similarity: str | None
    presets: dict[str, str]


type Descriptions = dict[str, Description | BenchbedError]


def installed(kind: str, beside: str | None = None) -> Descriptions:
    """Under every registered name. With `beside`, only the package of that plugin is asked."""
    registered, packages = registry.entry_points()[kind], defaultdict(list)
    for point, *_ in registered.values():
        packages[point.dist].append(point)
    found: Descriptions = {}
    for points in [packages[registered[beside][0].dist]] if beside else packages.values():
        found |= remembered(points, partial(_load, kind, points))
    return dict(sorted(found.items()))


def matching(wanted: str) -> list[Description]:
    """The plugins of any kind that a name or a `file.py:Class` stands for."""
    if names_a_file(wanted):
        return [_describe(entry) for entry in registry.find(wanted)]
    found = []
    for kind in registry.kinds_with(wanted):
        name = wanted if wanted in registry.names(kind) else wanted.lower()
        if isinstance(description := installed(kind, name)[name], BenchbedError):
            raise description
        found.append(description)
    return found


def similarities_for(model: Description) -> list[str]:
    kinds = set(model["similarity_kinds"])
    return [
        name
        for name, one in (installed("similarity") if kinds else {}).items()
        if isinstance(one, dict) and one["name"] == name and kinds.intersection(one["classes"])
    ]


def _load(kind: str, points: list[EntryPoint]) -> tuple[Descriptions, bool]:
    found: Descriptions = {}
    for point in points:
        try:
            found[point.name] = _describe(registry.installed(kind, point.name))
        except BenchbedError as error:
            found[point.name] = error
    # The cause of a failure may lie anywhere, so it is looked at anew each time.
    return found, all(isinstance(one, dict) for one in found.values())


def _describe(entry: registry.Entry) -> Description:
    cls, is_model = entry.cls, entry.kind == "model"
    with blame(entry.name, "its settings"):
        settings = settings_type(entry) if is_model else cls.settings_type
        space, kind = settings.space(), cls.similarity_kind if is_model else None
        return Description(
            kind=entry.kind,
            name=entry.name,
            summary=cls.summary(),
            aliases=list(map(str, vars(cls).get("aliases", ()))),
            origin=entry.origin.model_dump(),
            settings=[
                [name, spell(field.default), str(space.get(name, "")), field.description or ""]
                for name, field in settings.model_fields.items()
            ],
            classes=_full_names(cls.__mro__),
            needs=list(map(str, cls.needs if is_model else ())),
            similarity_kinds=_full_names(get_args(kind) or [kind] if kind else ()),
            default_similarity=str(cls.default_similarity) if kind else None,
            presets={
                str(name): " ".join(f"{key}={spell(value)}" for key, value in values.items())
                for name, values in (cls.presets if is_model else {}).items()
            },
        )


def _full_names(classes: Any) -> list[str]:
    return [f"{cls.__module__}:{cls.__qualname__}" for cls in classes]
