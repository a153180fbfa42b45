"""Fast, honest benchmarks for implicit-feedback recommenders."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchbed.experiment.reproduce import reproduce as reproduce
    from benchbed.experiment.runs import run as run
    from benchbed.experiment.search.tuning import tune as tune
    from benchbed.results.frame import leaderboard as leaderboard
    from benchbed.serving.recommending import recommend as recommend

# Imported on first use: torch alone takes longer than `benchbed --help` may.
_VERBS = {
    "run": "benchbed.experiment.runs",
    "tune": "benchbed.experiment.search.tuning",
    "reproduce": "benchbed.experiment.reproduce",
    "leaderboard": "benchbed.results.frame",
    "recommend": "benchbed.serving.recommending",
}


def __getattr__(name: str) -> Any:
    if name not in _VERBS:
        raise AttributeError(f"module 'benchbed' has no attribute {name!r}")
    return getattr(import_module(_VERBS[name]), name)


def __dir__() -> list[str]:
    return sorted(_VERBS)
