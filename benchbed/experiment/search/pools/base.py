"""What every pool does, and the one that is this process itself."""

from abc import ABC, abstractmethod

from benchbed.experiment.search.tasks import Result, Task
from benchbed.ops.device import choose_device

POLL_SECONDS = 0.5


class Pool(ABC):
    """Starts no worker until it is given a task."""

    @abstractmethod
    def size(self) -> int:
        """How many tasks may run at once, as of now."""

    @abstractmethod
    def start(self, task: Task) -> None: ...

    @abstractmethod
    def collect(self) -> list[tuple[Task, Result]]:
        """Wait for tasks to end. It may return none after `POLL_SECONDS`."""

    @abstractmethod
    def forget_data(self) -> None:
        """No later task is on the data of the earlier ones."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the workers, without waiting for their tasks."""


class Inline(Pool):
    def __init__(self, device: str) -> None:
        self._device = choose_device(device)
        self._waiting: list[Task] = []

    def size(self) -> int:
        return 1

    def start(self, task: Task) -> None:
        self._waiting.append(task)

    def collect(self) -> list[tuple[Task, Result]]:
        task = self._waiting.pop()
        return [(task, task(self._device))]

    def forget_data(self) -> None:
        pass

    def close(self) -> None:
        pass
