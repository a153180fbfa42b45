"""PyG's `EdgeIndex.matmul`, with its caches filled."""

import common
from plain_loop import nacf_epoch
from torch_geometric import EdgeIndex


def product(index, values, shape):
    edges = EdgeIndex(index, sparse_size=shape, sort_order="row", is_undirected=True).fill_cache_()
    return lambda x: edges.matmul(x, input_value=values)


common.serve({"nacf-epoch": lambda: nacf_epoch(product)})
