"""Turning what a plugin raises into a message that says which plugin, and where."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchbed.errors import BenchbedError, Diverged, PluginError, TooLarge

_FRAMEWORK = Path(__file__).parents[1]
_LIBRARIES = {"torch", "numpy", "scipy", "pandas", "pyarrow", "numba"}


@contextmanager
def blame(name: str, method: str) -> Iterator[None]:
    try:
        yield
    except Diverged as error:
        if error.model:
            raise
        raise Diverged(f"{name} diverged: {error}.", name) from error
    except BenchbedError:
        raise
    except (Exception, SystemExit) as error:
        reason = str(error).strip().partition("\n")[0]
        if isinstance(error, MemoryError) or _is_out_of_memory(reason):
            raise TooLarge(f"{name} ran out of memory in {method}. {reason}".strip()) from error
        raise PluginError(
            f"{name} failed in {method}{_place(error)}: {type(error).__name__}: {reason}"
        ) from error


def _is_out_of_memory(reason: str) -> bool:
    # torch's CPU and MPS allocators raise a plain RuntimeError.
    return "out of memory" in reason or "can't allocate memory" in reason


def _place(error: BaseException) -> str:
    """The innermost line that is the plugin's own."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        ours = path.is_relative_to(_FRAMEWORK) or path.name == "contextlib.py"
        if not ours and not _LIBRARIES.intersection(path.parts):
            return f" ({path.name}, line {frame.lineno})"
    return ""
