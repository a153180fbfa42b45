"""Choosing a device, and sizing work to its memory."""

import ctypes
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any

import psutil
import torch
from torch.autograd.forward_ad import unpack_dual
lazy from numba.core import event

from benchbed.base.terminal import say
from benchbed.errors import TooLarge, UserError
lazy from benchbed.ops import kernels

_CPU_BLOCK_CELLS = 1 << 22
_FEWEST_GPU_CELLS, _MOST_GPU_CELLS = 1 << 20, 1 << 28
# Up to these, the torch forms lose about as much on a fit as numba takes to load compiled kernels.
_SMALL_SIDES, _SMALL_PAIRS = 1 << 11, 1 << 15
_is_small = ContextVar("is_small", default=False)
_CGROUPS, _OWN_CGROUP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def choose_device(name: str) -> torch.device:
    """The device that `--device` names. `auto` takes the first GPU that works, or else the CPU."""
    if name == "auto":
        gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
        gpus += [torch.device("mps")] * torch.backends.mps.is_available()
        return next(filter(works, gpus), torch.device("cpu"))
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


@cache
def works(gpu: torch.device) -> bool:
    """Whether this torch can compute on a GPU that it sees. If not, the reason is said once."""
    try:
        torch.ones(2, device=gpu).sum().item()
        return True
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
    say(f"Passing over {gpu}, which torch {torch.__version__} cannot use: {reason}.", "yellow")
    return False


def needs_gradient(*tensors: torch.Tensor) -> bool:
    """Whether autograd follows any of them, so that an op may not take a shortcut that it lacks."""
    return any(
        (tensor.requires_grad and torch.is_grad_enabled()) or unpack_dual(tensor)[1] is not None
        for tensor in tensors
    )


def has_kernels(tensor: torch.Tensor) -> bool:
    """Whether an op should take its CPU shortcut rather than its portable torch form."""
    return tensor.device.type == "cpu" and not _is_small.get()


@contextmanager
def working_on(matrix: Any) -> Iterator[None]:
    """On a small users × items matrix, ops take their torch forms, and so compile nothing.

    An op's own input cannot tell: a small batch may be one of a dozen, or one of a million.
    """
    with _is_small.set(sum(matrix.shape) <= _SMALL_SIDES and matrix.nnz <= _SMALL_PAIRS):
        yield


def launch(kernel: str, *arguments: Any) -> None:
    """Run the kernel of this name on tensors, with as many threads as torch uses.

    Kernels check no bounds, and write only to contiguous tensors: both are the caller's to ensure.
    """
    kernels = _kernels()[0]
    arrays = [a.detach().contiguous().numpy() if torch.is_tensor(a) else a for a in arguments]
    getattr(kernels, kernel)(kernels.use_threads(torch.get_num_threads()), *arrays)


def compiling_seconds() -> float:
    """How long this process has spent importing numba, and compiling or loading kernels."""
    if not _kernels.cache_info().currsize:
        return 0.0
    _, importing, timer = _kernels()
    return float(importing + (timer.duration if timer.done else 0))


@cache
def _kernels() -> tuple[Any, float, Any]:
    """The kernels, the seconds that their import took, and a timer of numba's compiler."""
    start, threads = perf_counter(), torch.get_num_threads()
    # Starting numba's pool resets the OpenMP thread count that it shares with torch.
    kernels.use_threads(threads)
    torch.set_num_threads(threads)
    event.register("numba:compiler_lock", timer := event.TimingListener())
    return kernels, perf_counter() - start, timer


def clock() -> float:
    """Seconds, on a clock that stands still while kernels are compiled."""
    return perf_counter() - compiling_seconds()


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
    return min(max(free_memory(device) // 128, _FEWEST_GPU_CELLS), _MOST_GPU_CELLS)


def blocks(
    rows: int, width: int, device: torch.device, share: float = 1, multiple: int = 1
) -> Iterator[slice]:
    """Slices of `rows` rows of `width` numbers, each filling at most `share` of a block.

    The length of a longer slice is then rounded to the nearest `multiple`.
    """
    # Asking a card for its free memory would slow a small training step.
    small = device.type == "cuda" and rows * width <= _FEWEST_GPU_CELLS * share
    step = max(1, rows if small else int(block_cells(device) * share) // max(1, width))
    if multiple < step < rows:
        step = round(step / multiple) * multiple
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


@cache
def reuse_freed_memory() -> None:
    """Stop glibc from unmapping each large tensor, only to fault it in again a step later."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 1 << 26)
        libc.mallopt(trim_threshold, 1 << 29)
