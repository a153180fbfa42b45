"""The paper's file: what it may say, with its paths made to start from the current folder."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from benchbed import registry
from benchbed.errors import UserError, unknown_name
from benchbed.registry.loose_files import names_a_file
from benchbed.results.board import SIDE_FILES


def _beside_the_file(name: str, info: ValidationInfo) -> str:
    assert info.context
    folder: Path = info.context["folder"]
    return name if Path(name).is_absolute() or name.startswith("~") else str(folder / name)


def _plugin(name: str, info: ValidationInfo) -> str:
    return _beside_the_file(name, info) if names_a_file(name.rpartition("@")[0] or name) else name


def _dataset(name: str, info: ValidationInfo) -> str:
    assert info.context
    installed = name.lower() in map(str.lower, registry.names("dataset"))
    is_path = (
        Path(name).suffix or Path(name).name != name or (info.context["folder"] / name).exists()
    )
    return _beside_the_file(name, info) if is_path and not installed else name


def _flat(table: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    """TOML reads `data.min_rating = 4` as a table in a table."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        is_scope = isinstance(value, dict) and "." not in key
        flat |= {f"{key}.{name}": own for name, own in value.items()} if is_scope else {key: value}
    return flat | {key: _beside_the_file(str(flat[key]), info) for key in SIDE_FILES if key in flat}


PluginName = Annotated[str, Field(min_length=1), AfterValidator(_plugin)]
SettingsTable = Annotated[dict[str, Any], AfterValidator(_flat)]
Trials = Annotated[int, Field(ge=0, le=100_000)]
Seeds = Annotated[int, Field(ge=1, le=1_000)]
_OR_ITS_NAME = BeforeValidator(lambda value: value if isinstance(value, dict) else {"name": value})


class _Keys(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _none_misspelt(cls, table: dict[str, Any]) -> dict[str, Any]:
        for key in table.keys() - cls.model_fields.keys():
            raise ValueError(str(unknown_name("key", key, cls.model_fields)))
        return table


class NamedDataset(_Keys):
    name: Annotated[str, Field(min_length=1), AfterValidator(_dataset)]
    settings: SettingsTable = {}


class NamedModel(_Keys):
    name: PluginName
    trials: Trials | None = None
    seeds: Seeds | None = None
    preset: str | None = None
    similarity: PluginName | None = None


class Outline(_Keys):
    datasets: list[Annotated[NamedDataset, _OR_ITS_NAME]] = Field(min_length=1)
    baselines: list[Annotated[NamedModel, _OR_ITS_NAME]] = Field(min_length=1)
    ours: Annotated[NamedModel, _OR_ITS_NAME] | None = None
    protocol: PluginName | None = None
    metrics: list[PluginName] = []
    trials: Trials = 50
    seeds: Seeds = 1
    folds: int | None = None
    refit: bool = True
    out: Annotated[str, AfterValidator(_beside_the_file)] = Field(
        "leaderboards", validate_default=True
    )
    settings: SettingsTable = {}
    variants: dict[str, SettingsTable] = {}
    sweeps: SettingsTable = {}

    @model_validator(mode="after")
    def _varies_ours(self) -> Self:
        if (self.variants or self.sweeps) and not self.ours:
            raise ValueError("[variants] and [sweeps] change our model, so the file needs `ours`")
        for key, values in self.sweeps.items():
            if not isinstance(values, list) or not values:
                raise ValueError(f"The sweep of {key} needs a list of values")
        for key in [*self.sweeps, *(key for pins in self.variants.values() for key in pins)]:
            if key.rpartition(".")[0] not in ("", "similarity"):
                raise ValueError(
                    f"A variant or a sweep cannot change {key}. It takes our model's settings, "
                    "as in layers, and its similarity's, as in similarity.shrink"
                )
        return self


def read_outline(file: Path) -> Outline:
    try:
        table = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise UserError(
            f"Cannot read {file}: {error.strerror}. `benchbed paper --init` writes an example."
        ) from None
    except ValueError as error:
        raise UserError(f"{file} is not a TOML file in UTF-8: {error}.") from None
    for section in ("settings", "variants", "sweeps"):
        keys = table.get(section)
        for key in (keys.keys() if isinstance(keys, dict) else set()) & Outline.model_fields.keys():
            if key not in table and Outline.model_fields[key].is_required():
                raise UserError(f"{file}: {key} is under [{section}]. Move it above that line.")
    try:
        return Outline.model_validate(table, context={"folder": file.parent})
    except ValidationError as error:
        problem = error.errors()[0]
        where = (f"entry {part + 1}" if isinstance(part, int) else part for part in problem["loc"])
        reason = problem["msg"].removeprefix("Value error, ")
        raise UserError(
            ": ".join([str(file), *where, reason]) + "." * (not reason.endswith((".", "?")))
        ) from None
