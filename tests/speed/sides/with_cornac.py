"""Cornac."""

import common
import cornac
import numpy as np
from common import attempt, timed


def bprmf_goal():
    train = common.matrix("train").tocoo()
    users, items = ({n: n for n in range(size)} for size in train.shape)
    rows = train.row.astype(np.int64), train.col.astype(np.int64), train.data.astype(float)
    data = cornac.data.Dataset(*train.shape, users, items, rows)
    for epochs in (60, 68, 80):
        # With a seed it would use one thread.
        model = cornac.models.BPR(
            k=common.DIM, max_iter=epochs, learning_rate=0.025, lambda_reg=0.003
        )
        seconds, _ = timed(lambda model=model: model.fit(data))
        yield attempt(seconds, model.u_factors @ model.i_factors.T + model.i_biases)


common.serve({"bprmf-goal": bprmf_goal})
