"""Plain PyTorch, with a COO product and sampling on the host: the yardstick on a GPU."""

import common
import torch
from plain_loop import nacf_epoch


def product(index, values, shape):
    graph = torch.sparse_coo_tensor(index, values, shape).coalesce()
    return lambda x: torch.sparse.mm(graph, x)


common.serve({"nacf-epoch": lambda: nacf_epoch(product)})
