"""`--workers N`: processes on this machine, reached through pipes.

They are not `multiprocessing`'s, which would run the user's script again in each of them.
"""

import os
import pickle
import subprocess
import sys
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Lock
from typing import Any

import torch

from benchbed.errors import BenchbedError
from benchbed.experiment.search.pools import child
from benchbed.experiment.search.pools.base import POLL_SECONDS, Pool
from benchbed.experiment.search.pools.packing import Packer, Parcel
from benchbed.experiment.search.pools.worker import Order
from benchbed.experiment.search.tasks import Failed, Result, Task
from benchbed.ops.device import choose_device

_THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "NUMBA")
# The first death may be another process's doing, as when the system runs out of memory.
_ATTEMPTS = 2


class Local(Pool):
    def __init__(self, device: str, workers: int) -> None:
        threads = max(1, torch.get_num_threads() // workers)
        self._workers = [_Worker(name, threads) for name in spread(device, workers)]
        self._waiters = ThreadPoolExecutor(workers)
        self._busy: dict[Future[Result], tuple[Task, _Worker]] = {}
        self._packer = Packer()

    def size(self) -> int:
        return len(self._workers)

    def start(self, task: Task) -> None:
        busy = [worker for _, worker in self._busy.values()]
        worker = next(worker for worker in self._workers if worker not in busy)
        self._busy[self._waiters.submit(worker.run, *self._packer.pack(task))] = task, worker

    def collect(self) -> list[tuple[Task, Result]]:
        done = wait(self._busy, POLL_SECONDS, FIRST_COMPLETED).done
        return [(self._busy.pop(future)[0], future.result()) for future in done]

    def forget_data(self) -> None:
        self._packer = Packer()

    def close(self) -> None:
        for worker in self._workers:
            worker.retire()
        self._waiters.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.bury()


def spread(device: str, workers: int) -> list[str]:
    """Each worker's device: the GPUs in turn, unless one is named."""
    chosen = choose_device(device)
    if chosen.type != "cuda" or ":" in device:
        return [str(chosen)] * workers
    return [f"cuda:{index % torch.cuda.device_count()}" for index in range(workers)]


class _Worker:
    """One process, which is replaced when it dies."""

    def __init__(self, device: str, threads: int) -> None:
        self._device, self._threads = device, threads
        self._process: Any = None
        self._sent: set[str] = set()
        self._retired, self._starting = False, Lock()

    def run(self, order: Order, parcels: list[Parcel]) -> Result:
        for _ in range(_ATTEMPTS):
            ready = self._process is not None
            try:
                if not ready:
                    self._spawn()
                    ready = pickle.load(self._process.stdout) == child.READY
                return self._ask(order, parcels)
            except (EOFError, ConnectionError, pickle.UnpicklingError):
                status = self.bury()
        if not ready:
            raise BenchbedError(f"A worker could not start (exit status {status}).")
        return Failed(f"Its worker died twice (exit status {status}), perhaps out of memory.")

    def retire(self) -> None:
        with self._starting:
            self._retired = True
            if process := self._process:
                process.kill()

    def bury(self) -> int | None:
        """End the process, and return its exit status."""
        process, self._process = self._process, None
        if process is None:
            return None
        with suppress(OSError):
            process.stdin.close()
        process.stdout.close()
        return int(process.wait())

    def _spawn(self) -> None:
        limits = {f"{library}_NUM_THREADS": str(self._threads) for library in _THREAD_VARIABLES}
        path = os.pathsep.join(folder or os.curdir for folder in sys.path)
        with self._starting:
            if self._retired:
                raise BenchbedError("The search has ended.")
            self._sent.clear()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", child.__name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | limits | {"PYTHONPATH": path},
                # Ctrl-C is for the parent alone, or a worker's end would count against its trial.
                start_new_session=True,
            )

    def _ask(self, order: Order, parcels: list[Parcel]) -> Result:
        unsent = {parcel.key: parcel.content for parcel in parcels if parcel.key not in self._sent}
        pickle.dump((order, unsent, self._device, self._threads), self._process.stdin)
        self._process.stdin.flush()
        self._sent.update(unsent)
        reply = pickle.load(self._process.stdout)
        if isinstance(reply, BenchbedError):
            raise reply
        result: Result = pickle.loads(reply)
        return result
