"""`benchbed.export`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchbed.errors import UserError, unknown_name
from benchbed.results.board import Board
from benchbed.results.find import Names, find_boards, listed
from benchbed.results.publish import publish
from benchbed.results.record import Record
from benchbed.results.store import (
    USER_COLUMNS,
    measure_stored,
    per_user_file,
    read_hits,
    read_per_user,
    require_writable,
    save_record,
)


def export(
    dataset: Names = None,
    *,
    to: str | Path,
    protocol: Names = None,
    keep: Names = None,
    out: str | Path = "leaderboards",
) -> list[Board]:
    """Copy boards to the folder `to`, with by user only `keep` and what their tests need."""
    boards, to, keep = find_boards(out, dataset, protocol), Path(to).expanduser(), listed(keep)
    records = [record for board in boards for record in board.records]
    known = {name for record in records for name in record.test}
    for name in keep:
        if name not in known and not any(
            measure_stored(boards[0].out, r, name) is not None for r in records
        ):
            raise unknown_name("metric", name, known)
    if to.resolve() == boards[0].out.resolve():
        raise UserError(f"The records are in {to} already. Name another folder to copy them to.")
    require_writable(to)
    for record in records:
        _copy(record, boards[0].out, to, keep)
    publish(to, records, show=False)
    return boards


def _copy(record: Record, out: Path, to: Path, keep: Sequence[str]) -> None:
    shown = dict.fromkeys([*record.headline, record.metric])
    unmeasurable = [name for name in shown if measure_stored(out, record, name) is None]
    wanted = {out: (*unmeasurable, *keep), to: tuple(record.test)}
    per_user: dict[str, np.ndarray] = {}
    # What `to` holds already stays, so exporting back to a run's first folder loses nothing.
    for folder, metrics in wanted.items():
        if per_user_file(folder, record).exists():
            per_user |= read_per_user(folder, record, *metrics, *USER_COLUMNS)
            if hits := read_hits(folder, record):
                per_user |= hits.arrays()
    save_record(to, record, per_user)
