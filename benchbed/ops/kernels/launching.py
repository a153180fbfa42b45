"""How kernels are compiled and started."""

from typing import Any

import numba
import numpy as np
import torch

# Starting numba's pool resets the OpenMP thread count that it shares with torch.
_threads = torch.get_num_threads()
numba.get_num_threads()
torch.set_num_threads(_threads)

exact = numba.njit(parallel=True, cache=True, nogil=True)
fast = numba.njit(parallel=True, cache=True, nogil=True, fastmath={"reassoc", "contract"})
inline = numba.njit(forceinline=True)

Array = np.ndarray


def launch(kernel: Any, *arguments: Any) -> None:
    """Run a kernel on tensors, with as many threads as torch uses."""
    threads = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
    numba.set_num_threads(threads)
    arrays = [a.detach().contiguous().numpy() if torch.is_tensor(a) else a for a in arguments]
    kernel(threads, *arrays)
