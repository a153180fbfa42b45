"""A hash of a plugin's code, which changes when the code is edited."""

import hashlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

_SCALARS = (type(None), int, float, complex, str, bytes)


def code_hash(cls: type) -> str:
    """Covers the class and its bases, down to benchbed's own."""
    framework = {base for own in cls.__mro__ if _package(own) == "benchbed" for base in own.__mro__}
    parts = dict.fromkeys(
        _file_hash(base) or digest(repr(_describe(base, set())).encode())
        for base in cls.__mro__
        if base is cls or not (base in framework or _is_standard(base))
    )
    return next(iter(parts)) if len(parts) == 1 else digest(" ".join(parts).encode())


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def source_as_hashed(cls: type) -> bytes | None:
    """The text of the class's file, unless it was edited after the class was first hashed."""
    source = _source(cls)
    return source if source is not None and digest(source) == _file_hash(cls) else None


def _package(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _is_standard(cls: type) -> bool:
    # A class made by a bare exec() claims to be of builtins too, but is not found there.
    found = getattr(sys.modules.get(cls.__module__), cls.__name__, None)
    return _package(cls) in sys.stdlib_module_names and found is cls


def _source(cls: type) -> bytes | None:
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    if not file or not Path(file).is_file():
        return None
    return Path(file).read_bytes().replace(b"\r\n", b"\n")


@cache
def _file_hash(cls: type) -> str | None:
    """Remembered, as a later edit does not change a class that is loaded."""
    source = _source(cls)
    return None if source is None else digest(source)


def _describe(value: Any, seen: set[int]) -> Any:
    """What code that has no file, as in a notebook, is made of. It holds no addresses."""
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_describe(c, seen) for c in value.co_consts]
    if isinstance(value, set | frozenset):
        return sorted(repr(_describe(part, set(seen))) for part in value)
    if isinstance(value, tuple):
        return [_describe(part, seen) for part in value]
    if id(value) in seen:
        return "again"
    if isinstance(value, list | dict):
        parts = value.items() if isinstance(value, dict) else value
        return _describe(tuple(parts), seen | {id(value)})
    if isinstance(value, property | cached_property):
        return _describe(value.fget if isinstance(value, property) else value.func, seen)
    if isinstance(value, type):
        return _describe_class(value, seen)
    if inspect.isroutine(value) and inspect.isfunction(function := inspect.unwrap(value)):
        return _describe_function(function, seen)
    return getattr(value, "__name__", None) if inspect.isroutine(value) else type(value).__name__


def _describe_class(cls: type, seen: set[int]) -> Any:
    if _is_standard(cls) or _file_hash(cls):
        return cls.__module__, cls.__qualname__
    seen.add(id(cls))
    # Python's own entries hold line numbers, and pickling adds one.
    members = {
        name: value
        for name, value in vars(cls).items()
        if not name.startswith("__") or inspect.isfunction(value)
    }
    return _describe((cls.__bases__, members), seen)


def _describe_function(function: FunctionType, seen: set[int]) -> Any:
    if Path(function.__globals__.get("__file__") or "").is_file():
        return function.__module__, function.__qualname__
    if id(function) in seen:
        return "again"
    seen.add(id(function))
    scope = function.__globals__
    named = [scope[name] for name in _names(function.__code__) if name in scope]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # An empty cell.
            named.append(cell.cell_contents)
    # An outer list or dict is often a log or a cache, which running the code fills.
    fixed = tuple(value for value in named if not isinstance(value, list | dict | set))
    own = function.__code__, function.__defaults__, function.__kwdefaults__
    return _describe((own, fixed), seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
