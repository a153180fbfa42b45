"""The user-item graph."""

import numpy as np
import torch
from scipy.sparse import block_array, csr_array

from benchbed.ops.sparse import Sparse


def normalized_adjacency(matrix: csr_array, device: torch.device) -> Sparse:
    """D^-½ [[0, R], [Rᵀ, 0]] D^-½, over the users and then the items."""
    graph = block_array([[None, matrix], [matrix.T.tocsr(), None]], format="csr")
    degrees = np.diff(graph.indptr)
    scale = np.maximum(degrees, 1).astype(np.float32) ** -0.5
    graph.data = np.repeat(scale, degrees) * scale[graph.indices]
    return Sparse.from_scipy(graph, device, symmetric=True)
