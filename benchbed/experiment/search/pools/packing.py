"""A task as bytes for another process. Its data travels apart, and once for each worker.

Only the two ends of one search exchange these pickles. None is ever written to a file.
"""

import io
import sys
import uuid
from dataclasses import dataclass
from functools import cache
from typing import Any

import cloudpickle

from benchbed.code_hash import code_hash, source_as_hashed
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
        sources = {e.cls.__module__: _source(e.cls, e.origin.hash) for e in loose}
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
def _source(cls: type, expected_hash: str | None) -> tuple[str, bytes] | None:
    """The path and text of a plugin named as `file.py:Class`, unless it was edited since."""
    module = sys.modules.get(cls.__module__)
    if module is None or module.__spec__ is not None or cls.__module__ == "__main__":
        return None
    source = source_as_hashed(cls) if code_hash(cls) == expected_hash else None
    return None if source is None else (str(module.__file__), source)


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
