"""The far end: doing a packed task in a local worker or a Dask one.

A Dask scheduler imports this file too, so torch is imported only when a task arrives.
"""

import io
import pickle
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from benchbed import registry
from benchbed.errors import BenchbedError, UserError
from benchbed.loose_files import import_source

# A fit seeds torch's global generator, so a process runs one at a time.
_one_fit = threading.Lock()
_limited = threading.local()
_held: dict[str, dict[str, Any]] = {}
"""The unpacked parcels of the latest stage, with all that fits have built on them."""


@dataclass(frozen=True)
class Order:
    stage: str
    files: dict[str, tuple[str, bytes]]
    """The path and source of each plugin that is a loose file, by module name."""
    task: bytes


def work(order: Order, parcels: Mapping[str, bytes], device: str, threads: int) -> bytes:
    """The task's result, pickled. An error that would meet any task is raised instead."""
    import torch
    from threadpoolctl import threadpool_limits

    from benchbed.ops.device import choose_device

    with _one_fit:
        task = _unpack(order, parcels)
        _require_same_code(task)
        chosen = choose_device(device)
        if chosen.type == "cuda":
            torch.cuda.set_device(chosen)
        if getattr(_limited, "threads", None) != threads:
            # OpenMP keeps its count for each thread. numba's kernels follow torch's.
            torch.set_num_threads(threads)
            threadpool_limits(threads)
            _limited.threads = threads
        return pickle.dumps(task(chosen))


def work_on_dask(order: Order, parcels: Mapping[str, bytes], device: str) -> bytes:
    """A Dask worker's threads all go to the one fit."""
    from distributed import get_worker

    return work(order, parcels, device, get_worker().state.nthreads)


def _unpack(order: Order, parcels: Mapping[str, bytes]) -> Any:
    if order.stage not in _held:
        _held.clear()
    held = _held.setdefault(order.stage, {})

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: str) -> Any:
            if key not in held:
                held[key] = pickle.loads(parcels[key])
            return held[key]

    try:
        for name, (path, source) in order.files.items():
            import_source(name, path, source)
        return Unpickler(io.BytesIO(order.task)).load()
    except Exception as error:
        raise BenchbedError(
            f"A worker cannot load its task: {type(error).__name__}: {error}. "
            "Workers need the same packages as this machine."
        ) from None


def _require_same_code(task: Any) -> None:
    combination = task.recipe.combination
    for entry in (combination.model, combination.similarity, task.bench.protocol_entry):
        installed = entry and entry.origin.distribution
        if installed and registry.resolve(entry.kind, entry.cls).origin != entry.origin:
            raise UserError(
                f"A worker has other code for {entry.name} than this machine. "
                f"Install the same {installed} on it, and restart it."
            )
