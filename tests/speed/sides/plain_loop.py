"""A LightGCN epoch as one writes it in plain PyTorch, around a given graph product."""

import common
import numpy as np
import scipy.sparse
import torch
from common import attempt, timed


def nacf_epoch(make_product):
    train, device = common.matrix("train"), common.device()
    n_users, n_items = train.shape
    graph = scipy.sparse.bmat([[None, train], [train.T, None]]).tocsr().tocoo()
    scale = np.maximum(np.bincount(graph.row, minlength=graph.shape[0]), 1) ** -0.5
    index = torch.tensor(np.stack([graph.row, graph.col]), device=device).long()
    values = torch.tensor(scale[graph.row] * scale[graph.col], device=device).float()
    product = make_product(index, values, graph.shape)
    sides = [torch.nn.init.xavier_uniform_(torch.empty(n, common.DIM)) for n in train.shape]
    table = torch.nn.Parameter(torch.cat(sides).to(device))
    optimizer, rng = torch.optim.Adam([table], 1e-3, fused=True), np.random.default_rng(0)
    seen, pairs = train.toarray() > 0, np.stack(train.nonzero())

    def propagate():
        layers = [table]
        for _ in range(common.LAYERS):
            layers.append(product(layers[-1]))
        return sum(layers) / len(layers)

    def one_epoch():
        users, items = rng.permutation(pairs, axis=1)
        negatives = rng.integers(n_items, size=len(users))
        while (clash := seen[users, negatives]).any():
            negatives[clash] = rng.integers(n_items, size=clash.sum())
        for batch in torch.tensor(np.stack([users, n_users + items, n_users + negatives])).split(
            common.BATCH, 1
        ):
            batch = batch.to(device)
            u, i, j = torch.nn.functional.embedding(batch, propagate())
            penalty = torch.nn.functional.embedding(batch, table).square().sum() / batch.shape[1]
            loss = torch.nn.functional.softplus((u * (j - i)).sum(1)).mean() + 1e-4 / 2 * penalty
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return loss.item()

    seconds, _ = timed(one_epoch)
    final = propagate().detach()
    yield attempt(seconds, (final[:n_users] @ final[n_users:].T).cpu().numpy())
