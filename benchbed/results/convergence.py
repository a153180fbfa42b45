"""Whether more epochs would still have helped, as the validation curves tell."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from benchbed.results.record import Curves, Record, Search

MOST_GAIN = 0.02
STILL_GAINING = f"the last quarter of the epochs gained over {MOST_GAIN:.0%} on validation"
_MOST_DOUBLINGS = 3

type Levels = tuple[float, float]
"""The best validation score before some more training, and after it."""


def has_converged(records: Iterable[Record]) -> bool | None:
    """Judged on the sum of the runs, since one alone is noisy. None if no curve can tell."""
    levels = [found for record in records if (found := _levels(record))]
    if not levels:
        return None
    before, after = map(sum, zip(*levels, strict=True))
    return not _gains((before, after))


def wants_longer(search: Search, curve: Levels | None) -> bool:
    """Whether to fit a search's winner with twice the epochs. `curve` is its last quarter."""
    is_free = "epochs" not in {*search.pins, *(search.space or ())}
    may = is_free and len(search.longer) < _MOST_DOUBLINGS and None not in search.longer
    return may and bool(curve and _gains(_plateau(search) or curve))


def _levels(record: Record) -> Levels | None:
    valid = record.curves.valid
    metric = record.headline[0] if valid and record.metric not in valid[0] else record.metric
    return _plateau(record.search) or last_quarter(
        record.curves, record.best_epoch, metric, record.params
    )


def _gains(levels: Levels) -> bool:
    before, after = levels
    return bool(after - before > MOST_GAIN * abs(before))


def _plateau(search: Search | None) -> Levels | None:
    """A longer fit that gained little outweighs a curve, which rises as its rate falls to zero."""
    levels = search.last_doubling if search else None
    return (levels[0], max(levels)) if levels and not _gains(levels) else None


def last_quarter(
    curves: Curves, best: int | None, metric: str, params: Mapping[str, Any]
) -> Levels | None:
    """The best validation score after three quarters of the epochs, and after all of them."""
    # With no best epoch, the last score also holds what the fit did after its epochs.
    if not best or not curves.valid:
        return None
    so_far = np.maximum.accumulate([scores[metric] for scores in curves.valid])
    trained = curves.valid_epochs[-1]
    if trained - best >= params.get("patience", np.inf):
        return so_far[-1], so_far[-1]
    # A run that kept its search's epoch stopped there because the later ones gained nothing.
    start = 0.75 * params.get("epochs", trained)
    if start < curves.valid_epochs[0]:
        return None
    return float(np.interp(start, curves.valid_epochs, so_far)), so_far[-1]
