"""A local worker's main program. It talks over stdin and stdout, and ends when stdin closes."""

import os
import pickle
import sys
import threading
from queue import SimpleQueue
from typing import IO, Any

from benchbed.errors import BenchbedError
from benchbed.experiment.search.pools.worker import work

READY = "ready"


def main() -> None:
    # What a plugin prints or reads must not meet the messages.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    import benchbed.experiment.search.tasks  # noqa: F401  A failed start is not a trial's fault.

    reply: Any = READY
    while True:
        sys.stdout.flush()
        pickle.dump(reply, replies)
        replies.flush()
        try:
            reply = work(*inbox.get())
        except BenchbedError as error:
            reply = error


def _listen(requests: IO[bytes], inbox: SimpleQueue[Any]) -> None:
    """The pipe closes however the parent ends, so even a killed search leaves no orphan."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
