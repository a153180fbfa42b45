"""The records on disk, under OUT/runs."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from benchbed.files import write_atomically
from benchbed.results.record import Record


def save_record(out: Path, record: Record, per_user: dict[str, Any]) -> Path:
    """Write a run's two files. The record comes last, so that it never lacks its users' results."""
    path = out / "runs" / f"{record.id}.json"
    packed = io.BytesIO()
    np.savez_compressed(packed, **per_user)
    write_atomically(path.with_suffix(".npz"), packed.getvalue())
    write_atomically(path, record.model_dump_json() + "\n")
    return path
