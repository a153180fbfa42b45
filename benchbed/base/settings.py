"""One strict class for a plugin's defaults, validation, help text and search space."""

import json
import re
from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from benchbed.base.guard import blame
from benchbed.errors import UserError, unknown_name


@dataclass(frozen=True)
class Range:
    """What a search may try for one setting: `choices`, or else `low` to `high`."""

    low: float | None = None
    high: float | None = None
    log: bool = False
    choices: tuple[Any, ...] = ()

    def __contains__(self, value: Any) -> bool:
        if self.low is None or self.high is None:
            return value in self.choices
        return bool(self.low <= value <= self.high)

    def __str__(self) -> str:
        if self.choices:
            return " | ".join(spell(choice) for choice in self.choices)
        return f"{self.low:g} to {self.high:g}" + (" (log)" if self.log else "")


@dataclass(frozen=True)
class Rules:
    """How one setting depends on the data, on the other settings and on the similarity."""

    follows: Callable[[Any], Any] | None = None
    """Gives its default for some training data."""
    when: Callable[[Any], Any] | None = None
    """Tells from the model's settings whether it has an effect. If not, it is not searched."""
    implies: Callable[[Any], Mapping[str, Any]] | None = None
    """Gives the other settings that a user fixes by choosing this value."""
    brings: Callable[[Any, Any], Mapping[str, FieldInfo]] | None = None
    """For a value and some training data, gives other settings' own defaults and ranges."""
    for_similarity: Callable[[Any], bool] | None = None
    """Tells whether a class of similarity can take any value but the default."""
    formerly: Any = None
    """The value that repeats a run whose record is older than the setting."""


def setting(default: Any, help: str = "", **options: Any) -> Any:
    """A setting that is not searched.

    `options` are the limits of what is valid (`ge`, `gt`, `le`, `lt`), and the fields of `Rules`.
    """
    rules = {name: options.pop(name) for name in Rules.__annotations__ if name in options}
    field = Field(default, description=help or None, **options)
    field.metadata.append(Rules(**rules))
    return field


def search(
    default: Any,
    help: str = "",
    *,
    low: float | None = None,
    high: float | None = None,
    log: bool = False,
    choices: Sequence[Any] = (),
    **options: Any,
) -> Any:
    """A setting that `tune` searches, among `choices` or from `low` to `high`.

    The range binds the search only: `--set` may go outside it. `options` are as in `setting`.
    """
    if bool(choices) == (low is not None and high is not None):
        raise TypeError("search() takes either choices, or both low and high")
    span = Range(low, high, log, tuple(choices))
    if default not in span:
        raise ValueError(f"the search range {span} does not contain its default, {default}")
    field = setting(default, help, **options)
    field.metadata.append(span)
    return field


class Frozen(BaseModel):
    """The base of what is stored as JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, protected_namespaces=())


class Params(BaseModel):
    """The base of every plugin's settings."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_default=True,
        protected_namespaces=(),
        defer_build=True,
    )

    @classmethod
    def space(cls) -> dict[str, Range]:
        """The range of each searched setting."""
        return _notes(cls.model_fields, Range)

    @classmethod
    def rules(cls, kind: str) -> dict[str, Any]:
        """The settings that have this field of `Rules`, each with its function or value."""
        declared = _notes(cls.model_fields, Rules)
        found = {name: getattr(rules, kind) for name, rules in declared.items()}
        return {name: rule for name, rule in found.items() if rule is not None}

    @classmethod
    def following(cls, data: Any) -> dict[str, Any]:
        """The defaults that follow this training data."""
        return {name: follows(data) for name, follows in cls.rules("follows").items()}

    @classmethod
    def implied(cls, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """What follows from the values that a user chose."""
        parts = (
            rule(chosen[name]) for name, rule in cls.rules("implies").items() if name in chosen
        )
        return {name: value for part in parts for name, value in part.items()}

    @classmethod
    def brought(cls, values: Mapping[str, Any], data: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The defaults and the ranges that go with these values, on this training data."""
        rules = cls.rules("brings").items()
        parts = [rule(values[name], data) for name, rule in rules if name in values]
        fields = {name: field for part in parts for name, field in part.items()}
        return {name: field.default for name, field in fields.items()}, _notes(fields, Range)

    @classmethod
    def ruled_out(cls, similarity: Any) -> set[str]:
        """The settings that must keep their defaults with this class of similarity."""
        rules = cls.rules("for_similarity")
        return {name for name, takes in rules.items() if similarity and not takes(similarity)}

    def idle(self) -> set[str]:
        """The settings that have no effect beside these values."""
        return {name for name, applies in self.rules("when").items() if not applies(self)}

    @classmethod
    def inherited(cls, base: type[Params], values: Mapping[str, Any]) -> dict[str, Any]:
        """`values`, but for the settings of `base` that this class declares anew."""
        later = (own for own in cls.__mro__ if own not in base.__mro__)
        names = {name for own in later for name in get_annotations(own, format=Format.FORWARDREF)}
        declared = names & set(base.model_fields)
        return {name: value for name, value in values.items() if name not in declared}

    @classmethod
    def parse(cls, values: Mapping[str, Any], owner: str) -> Self:
        """Settings from Python values or command-line text. `owner` is named in errors."""
        typed = {name: cls.parse_one(name, value, owner) for name, value in values.items()}
        with blame(owner, "its settings"):
            try:
                return cls(**typed)
            except ValidationError as error:
                problem = error.errors()[0]
                where = "".join(f"{name}: " for name in problem["loc"][:1])
                reason = problem["msg"].removeprefix("Value error, ")
                raise UserError(f"Bad settings for {owner}: {where}{reason}.") from None

    @classmethod
    def parse_one(cls, name: str, value: Any, owner: str) -> Any:
        """One setting's value in its own type, checked apart from the other settings."""
        if name not in cls.model_fields:
            raise unknown_name(f"{owner} setting", name, cls.model_fields)
        adapter: TypeAdapter[Any] = TypeAdapter(
            cls.model_fields[name].rebuild_annotation(), config=ConfigDict(allow_inf_nan=False)
        )
        reasons = []
        for reading in _readings(value):
            with blame(owner, "its settings"):
                try:
                    return adapter.validate_python(reading)
                except ValidationError as error:
                    reasons.append(error.errors()[0]["msg"].removeprefix("Value error, "))
        raise UserError(f"Bad value {value!r} for {owner} setting {name!r}: {reasons[0]}.")


def _notes(fields: Mapping[str, FieldInfo], kind: type) -> dict[str, Any]:
    notes = ((name, note) for name, field in fields.items() for note in field.metadata)
    return {name: note for name, note in notes if isinstance(note, kind)}


def _readings(value: Any) -> Iterator[Any]:
    """What a value may mean, the most literal reading first."""
    yield value
    if not isinstance(value, str):
        return
    if value.lower() in ("none", "null"):
        yield None
    with suppress(ValueError):
        yield json.loads(value)
    yield [part.strip() for part in value.strip("[]").split(",")]


def comma_list(text: str) -> list[str]:
    """Split at the commas that lie outside square brackets."""
    return [part.strip() for part in re.split(r",(?![^\[]*\])", text) if part.strip()]


def means(text: str, value: Any) -> bool:
    """Whether `--set` text stands for a value that a record holds."""
    return text.lower() == spell(value).lower() or value in _readings(text)


def spell(value: Any) -> str:
    """A value as `--set` takes it."""
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(spell, value)) + "]"
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)
