"""A task as bytes for another process. Its data travels apart, and once for each worker.

Only the two ends of one search exchange these pickles. None is ever written to a file.
"""

import hashlib
import io
import sys
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle

from benchbed.errors import PluginError
from benchbed.experiment.search.pools.worker import Order
from benchbed.experiment.search.tasks import Task


@dataclass(frozen=True, eq=False)
class Parcel:
    """Data that many tasks share."""

    key: str
    content: bytes


class Packer:
    """Packs the tasks on one dataset."""

    def __init__(self) -> None:
        self._stage = uuid.uuid4().hex
        self._parcels: dict[object, Parcel] = {}

    def pack(self, task: Task) -> tuple[Order, list[Parcel]]:
        combination = task.recipe.combination
        plugins = [combination.model, combination.similarity, task.bench.protocol_entry]
        loose = [entry for entry in plugins if entry and not entry.origin.distribution]
        sources = {e.cls.__module__: _source(e.cls.__module__, e.origin.hash) for e in loose}
        files = {module: source for module, source in sources.items() if source}
        by_value = sources.keys() - files.keys()
        for part in task.bulk:
            if part not in self._parcels:
                key = f"benchbed-{self._stage}-{len(self._parcels)}"
                self._parcels[part] = Parcel(key, _dump(part, {}, by_value))
        keys = {id(part): self._parcels[part].key for part in task.bulk}
        order = Order(self._stage, files, _dump(task, keys, by_value))
        return order, [self._parcels[part] for part in task.bulk]


@cache
def _source(module_name: str, expected_hash: str | None) -> tuple[str, bytes] | None:
    """The path and text of a plugin named as `file.py:Class`, unless it was edited since."""
    module = sys.modules.get(module_name)
    if module is None or module.__spec__ is not None or module_name == "__main__":
        return None
    with suppress(OSError, AttributeError):
        source = Path(str(module.__file__)).read_bytes().replace(b"\r\n", b"\n")
        if expected_hash and hashlib.sha256(source).hexdigest().startswith(expected_hash):
            return str(module.__file__), source
    return None


def _dump(value: object, parcel_keys: dict[int, str], by_value: set[str]) -> bytes:
    """Classes of the modules `by_value` go whole, as the worker may be unable to import them."""

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> str | None:
            return parcel_keys.get(id(part))

    names = by_value & sys.modules.keys()
    names -= cloudpickle.list_registry_pickle_by_value()
    packed = io.BytesIO()
    try:
        for name in names:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        Pickler(packed).dump(value)
    except Exception as error:
        raise PluginError(
            f"A plugin cannot be sent to the workers: {error}. Install it, or name it as "
            "file.py:Class."
        ) from error
    finally:
        for name in names:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])
    return packed.getvalue()
