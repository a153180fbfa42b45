"""How kernels are compiled and started."""

from typing import Any

import numba
import numpy as np
import torch
from numba.core.cpu_options import ParallelOptions

# Starting numba's pool resets the OpenMP thread count that it shares with torch.
_threads = torch.get_num_threads()
numba.get_num_threads()
torch.set_num_threads(_threads)

# Only `prange` is parallel. Making loops of array expressions too would double the time to compile.
_OTHER_LOOPS = (
    "comprehension",
    "reduction",
    "inplace_binop",
    "setitem",
    "numpy",
    "stencil",
    "fusion",
)
_options = {
    "parallel": ParallelOptions(dict.fromkeys(_OTHER_LOOPS, False)),
    "cache": True,
    "nogil": True,
}
exact = numba.njit(**_options)
fast = numba.njit(**_options, fastmath={"reassoc", "contract"})
inline = numba.njit(forceinline=True)

Array = np.ndarray


def launch(kernel: Any, *arguments: Any) -> None:
    """Run a kernel on tensors, with as many threads as torch uses."""
    threads = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
    numba.set_num_threads(threads)
    arrays = [a.detach().contiguous().numpy() if torch.is_tensor(a) else a for a in arguments]
    kernel(threads, *arrays)
