"""Keeping what was learned by importing plugins, until anything that the import met changes."""

import ast
import hashlib
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint
from pathlib import Path
from stat import S_ISREG
from typing import Any

from benchbed.base.files import user_folder, write_atomically
from benchbed.registry.user_modules import read_sources, syntax_tree

# Taken before any plugin is imported, since imports change both.
_PATH, _ENVIRONMENT = list(sys.path), dict(os.environ)
_STARTED = time.time_ns()
_IMPORTABLE = ("*.py", "*/__init__.py", "*-info/METADATA", "*-info/PKG-INFO", "*-info/entry*")


def remembered[T](points: list[EntryPoint], learn: Callable[[], tuple[T, bool]]) -> T:
    """What `learn` finds by loading these entry points. It also says whether that may be kept."""
    named = [(point, point.dist and point.dist.locate_file("")) for point in points]
    path = user_folder("cache") / "plugins" / f"{_digest(sys.prefix, named)[:32]}.json"
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
        stored = json.loads(path.read_bytes())
        if stored["state"] == _state(stored["files"], stored["words"], stored["found"]):
            known: T = stored["found"]
            return known
    found, may_be_kept = learn()
    # A cache that cannot be written costs only time.
    with suppress(OSError):
        if may_be_kept:
            _keep(path, points, found)
    return found


def _keep(path: Path, points: list[EntryPoint], found: Any) -> None:
    literals = set(_literals(points))
    files = set(_loaded_files()) | {str(folder / word) for folder, word in literals}
    words = sorted({word for _, word in literals})
    state = _state(sorted(files), words, found)
    # A file that was edited a moment ago may have been imported as it was before.
    if all(stamp[0] < _STARTED for stamp in map(_stamp, {*files, *words}) if stamp):
        stored = {"state": state, "files": sorted(files), "words": words, "found": found}
        write_atomically(path, json.dumps(stored))


def _state(files: list[str], words: list[str], found: Any) -> str:
    """A hash, so that no variable's value is stored. With `found` in it, damage shows too."""
    stamps = [_stamp(file) for file in (*files, *words)]
    variables = [_ENVIRONMENT.get(word) for word in words]
    return _digest(sys.version, _importable(), stamps, variables, json.dumps(found))


def _loaded_files() -> Iterator[str]:
    for name, module in list(sys.modules.items()):
        # Asking a module that loads itself on demand for an attribute would load it.
        with suppress(AttributeError, TypeError):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str) and name != "__main__":
                yield file


def _literals(points: list[EntryPoint]) -> Iterator[tuple[Path, str]]:
    """The words in plugins' code that may name a file or a variable, each with its folder."""
    for name in {point.module for point in points}:
        file = getattr(sys.modules.get(name), "__file__", None)
        for path, text in read_sources(name, Path(file)).values() if file else ():
            for node in ast.walk(syntax_tree(text) or ast.Pass()):
                match node:
                    case ast.Constant(str(word)) if re.fullmatch(r"[\w./\\:-]+", word):
                        yield Path(path).parent, word


@cache
def _importable() -> list[object]:
    """What an install or a new module would change."""
    found = (Path(folder).glob(pattern) for folder in _PATH for pattern in _IMPORTABLE)
    return [(file, _stamp(file)) for some in found for file in sorted(map(str, some))]


def _stamp(file: str) -> tuple[int, int, int] | None:
    with suppress(OSError, ValueError):
        if S_ISREG((found := os.stat(file)).st_mode):  # noqa: PTH116
            return found.st_ctime_ns, found.st_mtime_ns, found.st_size
    return None


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()
