"""Fast, honest benchmarks for implicit-feedback recommenders."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchbed.experiment.runs import run as run

# Imported on first use: torch alone takes longer than `benchbed --help` may.
_VERBS = {
    "run": "benchbed.experiment.runs",
}


def __getattr__(name: str) -> Any:
    if name not in _VERBS:
        raise AttributeError(f"module 'benchbed' has no attribute {name!r}")
    return getattr(import_module(_VERBS[name]), name)


def __dir__() -> list[str]:
    return sorted(_VERBS)
