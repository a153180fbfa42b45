"""Choosing a device, and sizing work to its memory."""

import ctypes
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import torch

from benchbed.errors import TooLarge, UserError

_CPU_BLOCK_CELLS = 1 << 22
_CGROUPS, _OWN_CGROUP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def choose_device(name: str) -> torch.device:
    """The device that `--device` names. `auto` takes a GPU when there is one."""
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda", 0)
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if name == "cpu" or (name == "mps" and torch.backends.mps.is_available()):
        return torch.device(name)
    if name == "mps":
        raise UserError("There is no Apple GPU (mps) here. Use --device cpu or auto.")
    if kind != "cuda" or not (index or "0").isdecimal():
        raise UserError(f"Unknown device {name!r}. Use auto, cpu, cuda, cuda:N or mps.")
    if int(index or 0) >= (found := torch.cuda.device_count()):
        raise UserError(
            f"There is no GPU {name!r}: torch {torch.__version__} sees {found}. "
            "Use --device cpu or auto."
        )
    return torch.device("cuda", int(index or 0))


def has_kernels(tensor: torch.Tensor) -> bool:
    """Whether an op should take its CPU shortcut rather than its portable torch form."""
    return tensor.device.type == "cpu"


def synchronize(device: torch.device) -> None:
    """Wait for queued work, so that a clock reading is true."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    elif device.type == "mps":
        torch.mps.synchronize()


def free_memory(device: torch.device) -> int:
    """Bytes that can still be allocated."""
    if device.type != "cuda":
        return min(int(psutil.virtual_memory().available), _room_in_container())
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + idle


def _room_in_container() -> int:
    """psutil sees the whole host, but a container or a batch job is killed at its own limit."""
    limits = [sys.maxsize]
    with suppress(OSError):
        own = Path(_OWN_CGROUP.read_text().rpartition("::")[2].strip().lstrip("/"))
        for file in (_CGROUPS / group / "memory.max" for group in (own, *own.parents)):
            with suppress(OSError, ValueError):
                limits.append(int(file.read_text()))
    return min(limits) - int(psutil.Process().memory_info().rss)


def require_memory(size: float, device: torch.device, what: str) -> None:
    """Refuse `what`, with the estimate, unless `size` bytes are free."""
    if size > (free := free_memory(device)):
        raise TooLarge(
            f"{what} needs {size / 1e9:,.1f} GB, and {device} has {free / 1e9:,.1f} GB free. "
            "Shrink the data with --set data.k_core=N, or choose a sparse model."
        )


def block_cells(device: torch.device) -> int:
    """How many numbers one block of scores may hold."""
    if device.type != "cuda":
        return _CPU_BLOCK_CELLS
    # Breaking ties holds several 8-byte copies of a block.
    return min(max(free_memory(device) // 128, 1 << 20), 1 << 28)


def blocks(rows: int, width: int, device: torch.device, share: float = 1) -> Iterator[slice]:
    """Slices of `rows` rows of `width` numbers, each filling at most `share` of a block."""
    step = max(1, int(block_cells(device) * share) // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


@cache
def reuse_freed_memory() -> None:
    """Stop glibc from unmapping each large tensor, only to fault it in again a step later."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 1 << 26)
        libc.mallopt(trim_threshold, 1 << 29)
