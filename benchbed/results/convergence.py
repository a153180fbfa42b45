"""Whether more epochs would still have helped, as the validation curves tell."""

from collections.abc import Iterable

import numpy as np

from benchbed.results.record import Record

MOST_GAIN = 0.02
STILL_GAINING = f"the last quarter of the epochs gained over {MOST_GAIN:.0%} on validation"


def has_converged(records: Iterable[Record]) -> bool | None:
    """Judged on the sum of the runs, since one alone is noisy. None if no curve can tell."""
    levels = [found for record in records if (found := _levels(record))]
    if not levels:
        return None
    before, after = map(sum, zip(*levels, strict=True))
    return bool(after - before <= MOST_GAIN * abs(before))


def _levels(record: Record) -> tuple[float, float] | None:
    """The best validation score after three quarters of the epochs, and after all of them."""
    curves, best = record.curves, record.best_epoch
    # With no best epoch, the last score also holds what the fit did after its epochs.
    if not best or not curves.valid:
        return None
    metric = record.metric if record.metric in curves.valid[0] else record.headline[0]
    so_far = np.maximum.accumulate([scores[metric] for scores in curves.valid])
    trained = curves.valid_epochs[-1]
    if trained - best >= record.params.get("patience", np.inf):
        return so_far[-1], so_far[-1]
    # A run that kept its search's epoch stopped there because the later ones gained nothing.
    start = 0.75 * record.params.get("epochs", trained)
    if start < curves.valid_epochs[0]:
        return None
    return float(np.interp(start, curves.valid_epochs, so_far)), so_far[-1]
