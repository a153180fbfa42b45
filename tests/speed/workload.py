"""The splits, written out for the peers, and the judge of their scores."""

import numpy as np
import pandas as pd
from scipy.sparse import save_npz

from benchbed.experiment.plan import make_plan
from tests.builders import CPU, evaluate_scores, fitted
from tests.speed.sides.common import IN_ORDER


class Workload:
    def __init__(self, folder, peers):
        self.benchmark = make_plan("run", "pop", "ml1m").runs[0].benchmark
        fold, valid = self.benchmark.split.test, self.benchmark.validation
        train, test = fold.known.matrix, fold.targets
        parts = {"train": train, "test": test, "tuning": valid.known.matrix, "valid": valid.targets}
        for name, matrix in parts.items():
            save_npz(folder / f"{name}.npz", matrix, compressed=False)
        if "irspack" in peers:
            factors = fitted("ials", fold.known, dim=64, epochs=4).state()
            np.savez(folder / "factors.npz", **{name: t.numpy() for name, t in factors.items()})
        if "recbole" in peers:
            write_atomic(folder / "whole/whole.inter", train + test)
            for part, matrix in (("train", train), ("valid", test), ("test", test)):
                write_atomic(folder / f"split/split.{part}.inter", matrix)
        for name, settings in IN_ORDER.items() if "rectools" in peers else ():
            write_histories(folder / f"{name}-loo.npz", name, settings)

    def judge(self, scores):
        return evaluate_scores(self.benchmark.protocol, self.benchmark.split.test, scores).metrics()


def write_histories(path, dataset, settings):
    fold = make_plan("run", "pop", dataset, "loo", settings=settings).runs[0].benchmark.split.test
    histories = fold.known.histories(CPU)
    users = np.repeat(np.arange(len(histories)), histories.lengths)
    targets = fold.targets[fold.users].indices
    np.savez(path, users=users, items=histories.items, tested=fold.users, targets=targets)


def write_atomic(path, matrix):
    """RecBole's format. Ratings and times only give its reader the same columns to parse."""
    users, items = matrix.nonzero()
    times = np.random.default_rng(0).integers(956_703_932, 1_046_454_590, len(users))
    columns = {
        "user_id:token": users,
        "item_id:token": items,
        "rating:float": 1,
        "timestamp:float": times,
    }
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame(columns).to_csv(path, sep="\t", index=False)
