"""Writing files so that a reader never meets half of one."""

import os
import uuid
from pathlib import Path

from benchbed.errors import UserError


def require_writable_folder(folder: Path, refusal: str) -> None:
    """Refuse a folder that cannot be written or made, before any work that would be lost."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UserError(f"{refusal}: {nearest} is not a writable folder.")


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path` with `content` in one step. Text is written as UTF-8."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
