"""What every side of the benchmark shares. It needs only numpy and scipy.

A side is a script, `SIDE.py JOB FOLDER DEVICE`, whose jobs yield one or more attempts.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage
from statistics import median
from time import perf_counter

import numpy as np
import scipy.sparse

THREADS = int(os.environ.get("OMP_NUM_THREADS", 1))
DIM, BATCH, LAYERS = 64, 1024, 3
NEIGHBORS, EASE_L2 = 100, 500
RP3 = {"alpha": 1.0, "beta": 0.6}
IALS = {"l2": 0.006, "unobserved_weight": 0.3, "cg_steps": 3, "epochs": 8}
_SASREC = {"dim": DIM, "blocks": 2, "heads": 1, "negatives": 256, "batch_windows": 128, "lr": 1e-3}
SASREC = {
    "beauty": _SASREC | {"length": 50, "dropout": 0.2},
    "ml1m": _SASREC | {"length": 200, "dropout": 0.2},
}
IN_ORDER = {"beauty": {}, "ml1m": {"data.ties": "file"}}
TRIALS = 20
_peaks = [0]


def folder():
    return Path(sys.argv[2])


def device():
    return sys.argv[3]


def matrix(name):
    return scipy.sparse.csr_matrix(scipy.sparse.load_npz(folder() / f"{name}.npz"))


def timed(work, warm=False):
    """Seconds and result. A short job runs once first, so that no side pays for lazy loading."""
    if warm:
        work()
    started = perf_counter()
    result = work()
    seconds = perf_counter() - started
    note_peak()
    return seconds, result


def timed_start(*words):
    """The median seconds of a short Python command, and what it last printed."""
    runs = [timed(lambda: subprocess.check_output([sys.executable, *words])) for _ in range(3)]
    return median(seconds for seconds, _ in runs), runs[-1][1]


def note_peak():
    """The peak so far, which leaves out the scoring that only the judge needs."""
    peak = max(getrusage(who).ru_maxrss for who in (RUSAGE_SELF, RUSAGE_CHILDREN))
    _peaks.append(peak / 1e6 * (1 if sys.platform == "darwin" else 1024))


def attempt(seconds, scores=None, quality=None):
    """Give users × items `scores` for the driver to judge, or a `quality` of the side's own."""
    return {"seconds": seconds, "scores": scores, "quality": quality, "peak_mb": _peaks[-1]}


def serve(jobs):
    attempts = []
    for number, found in enumerate(jobs[sys.argv[1]]()):
        if found["scores"] is not None:
            scores = found["scores"]
            found["scores"] = str(folder() / f"scores-{number}.npy")
            np.save(found["scores"], scores.toarray() if scipy.sparse.issparse(scores) else scores)
        attempts.append(found)
    (folder() / "attempts.json").write_text(json.dumps(attempts))
