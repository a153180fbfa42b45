"""Plain PyTorch: its import, and as the yardstick on a GPU, a loop that samples on the host."""

import common
import torch
from plain_loop import nacf_epoch


def product(index, values, shape):
    graph = torch.sparse_coo_tensor(index, values, shape).coalesce()
    return lambda x: torch.sparse.mm(graph, x)


common.serve(
    {
        "nacf-epoch": lambda: nacf_epoch(product),
        "import": lambda: [common.attempt(common.timed_start("-c", "import torch")[0])],
    }
)
