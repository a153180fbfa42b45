"""Plugin classes in a `file.py` that is not installed."""

import sys
from pathlib import Path
from types import ModuleType

from benchbed.code_hash import digest
from benchbed.errors import PluginError, UserError, unknown_name


def names_a_file(wanted: str) -> bool:
    return wanted.endswith(".py") or ".py:" in wanted


def class_in(wanted: str, bases: tuple[type, ...], kind: str) -> type:
    location, _, class_name = (wanted + ":" * wanted.endswith(".py")).rpartition(":")
    path = Path(location).expanduser().resolve()
    if not path.is_file():
        raise UserError(f"There is no file {location}.")
    module = _import_file(path)
    classes = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type)
        and value.__module__ == module.__name__
        and issubclass(value, bases)
    }
    if not class_name and len(classes) == 1:
        (class_name,) = classes
    if not class_name and not classes:
        raise UserError(f"{location} defines no subclass of a {kind} class of benchbed.api.")
    if not class_name:
        raise UserError(f"Name the {kind} class, as in {location}:{next(iter(classes))}.")
    if not hasattr(module, class_name):
        raise unknown_name(f"{kind} class in {location}:", class_name, classes)
    cls = getattr(module, class_name)
    if not (isinstance(cls, type) and issubclass(cls, bases)):
        raise PluginError(f"{class_name} does not subclass a {kind} class of benchbed.api.")
    return cls


def _import_file(path: Path) -> ModuleType:
    source = path.read_bytes()
    # Named after its content, and compiled here, so that an edit never meets stale bytecode.
    name = "benchbed_loose_" + digest(bytes(path) + source)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        return import_source(name, str(path), source)
    except (Exception, SystemExit) as error:
        raise PluginError(f"{path} failed to import: {type(error).__name__}: {error}") from error


def import_source(name: str, path: str, source: bytes) -> ModuleType:
    """The module `name`, run from `source` unless it is loaded already."""
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = path
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
