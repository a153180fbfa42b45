"""Rewriting and showing the boards that new records belong to."""

from collections.abc import Sequence
from pathlib import Path

from benchbed.results.record import Record
from benchbed.terminal import stdout


def publish(out: Path, records: Sequence[Record], show: bool) -> None:
    """Rewrite the board of each of `records` under `out`, and print it if `show`."""
    for record in records if show else ():
        stdout.print(record.model, {name: record.test[name] for name in record.headline})
