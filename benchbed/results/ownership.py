"""Telling the files that benchbed derived from those that a user keeps beside them."""

import os
from pathlib import Path


def carries(path: Path, mark: str) -> bool:
    """Whether `path` is a plain file that holds `mark`, as each derived file does."""
    return path.is_file() and not path.is_symlink() and mark.encode() in path.read_bytes()


def may_write(path: Path, mark: str) -> bool:
    return not os.path.lexists(path) or carries(path, mark)
