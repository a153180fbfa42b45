"""Running a process for its time and peak memory, and printing tables."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from time import perf_counter

# A child inherits its parent's peak memory, so a bare interpreter stands in between.
_REPORTER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
open(sys.argv[1], "w").write(f"{used.ru_maxrss} {used.ru_utime + used.ru_stime}")
sys.exit(status)
"""


@dataclass
class Finished:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    status: int
    out: str
    err: str


def measure(command, threads, cwd=None):
    pools = ("OMP", "MKL", "OPENBLAS", "NUMBA")
    environment = os.environ | {f"{pool}_NUM_THREADS": str(threads) for pool in pools}
    with tempfile.NamedTemporaryFile("r") as usage:
        wrapped = [sys.executable, "-Sc", _REPORTER, usage.name, *map(str, command)]
        started = perf_counter()
        done = subprocess.run(wrapped, env=environment, cwd=cwd, capture_output=True, text=True)
        seconds = perf_counter() - started
        peak, cpu_seconds = map(float, usage.read().split())
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Finished(seconds, cpu_seconds, megabytes, done.returncode, done.stdout, done.stderr)


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))
