"""What the benchmark adds on a GPU: every model beside the CPU."""

import tempfile

import benchbed
from benchbed import registry
from tests.speed.measure import print_header, print_row

# The devices draw other random numbers, so a trained model differs as its seeds do.
TOLERANCE = 0.02


def report(device):
    print()
    scores = f"NDCG@20, cpu / {device}"
    print_header("Model on ML-100K", "Protocol", scores, "Seconds to train", "")
    with tempfile.TemporaryDirectory() as out:
        for name, entry in registry.survey("model"):
            protocol = "loo" if "order" in entry.cls.needs else "full"
            common = {"protocol": protocol, "out": out, "progress": False}
            cpu, gpu = (
                benchbed.run(name, "ml100k", device=one, **common)[0] for one in ("cpu", device)
            )
            a, b = cpu.test["ndcg@20"], gpu.test["ndcg@20"]
            times = f"{cpu.seconds.train:.2f} / {gpu.seconds.train:.2f}"
            verdict = "agrees" if abs(a - b) < TOLERANCE else "DIFFERS"
            print_row(name, protocol, f"{a:.4f} / {b:.4f}", times, verdict)
