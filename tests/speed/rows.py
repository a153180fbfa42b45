"""The rows of the benchmark."""

from dataclasses import dataclass

SLACK = 0.002


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    peer: str | None
    """With none, `peer_times` is a number of seconds."""
    target: float
    """The least that the peer's time over ours should be."""
    metric: str | None = "recall@20"
    goal: float | None = None
    """The quality to reach. With none, ours must be within `slack` of the peer's."""
    slack: float = SLACK
    job: str | None = None
    peer_job: str | None = None
    peer_times: float = 1
    """How many of the peer's jobs ours is set against."""
    once: bool = False
    """Too long to repeat."""

    @property
    def sides(self):
        job = self.job or self.name
        return [("benchbed", job), *[(self.peer, self.peer_job or job)] * bool(self.peer)]


def beside_torch(name, label):
    """The quality is 1 if the command prints what it does with an empty cache."""
    return Row(name, f"{label}, against `import torch`", "torch", 2, "same", 1, peer_job="import")


def on_gpu(job, work, seconds, metric, goal):
    return Row(f"gpu-{job}", work, None, 1, metric, goal, job=job, peer_times=seconds)


def beside_neumf(name, label, most):
    job = f"{name}-default-epoch"
    return Row(
        f"{name}-epoch",
        f"{label} epoch, beside our NeuMF's",
        "benchbed",
        1 / most,
        None,
        job=job,
        peer_job="neumf-default-epoch",
    )


# One epoch from a random start varies by about this much between seeds.
EPOCH_SLACK = 0.01
# The validation score of the winner on the first release's board, whose defaults had 0.2235.
FIRST_RELEASE_WINNER = 0.2283

CPU_ROWS = [
    Row("nacf-epoch", "NACF epoch, paper settings", "recbole", 15, None),
    Row("nacf-epoch-pyg", "the same", "pyg", 3, slack=EPOCH_SLACK, job="nacf-epoch"),
    Row(
        "nacf-command",
        "`run nacf ml1m`, against one epoch",
        "recbole",
        5,
        goal=0.260,
        peer_job="nacf-epoch",
    ),
    Row(
        "nacf-gowalla",
        "NACF fit on Gowalla, against two ML-1M epochs",
        "recbole",
        1,
        goal=0.182,
        peer_job="nacf-epoch",
        peer_times=2,
        once=True,
    ),
    Row("ngcf-epoch", "NGCF epoch, paper settings", "recbole", 8, None),
    Row("bprmf-epoch", "BPR-MF epoch, batch 1024", "recbole", 2.5, slack=EPOCH_SLACK),
    Row("bprmf-goal", "BPR-MF to Recall@20 0.23", "cornac", 3, goal=0.23),
    Row("neumf-epoch", "NeuMF epoch, batch 1024", "recbole", 3, slack=EPOCH_SLACK),
    Row(
        "neumf-goal",
        "NeuMF to HR@10 0.70, against two epochs",
        "recbole",
        1,
        "hr@10",
        0.70,
        peer_job="neumf-epoch",
        peer_times=2,
    ),
    Row("ease", "EASE fit", "irspack", 2),
    Row("itemknn", "ItemKNN fit", "implicit", 3),
    Row("rp3beta", "RP3β fit", "irspack", 2),
    Row("ials-goal", "iALS to NDCG@20 0.41", "irspack", 2, "ndcg@20", 0.41),
    Row(
        "chebycf-gowalla",
        "ChebyCF fit and test on Gowalla, against a quarter of an ML-1M epoch",
        "recbole",
        1,
        goal=0.193,
        peer_job="nacf-epoch",
        peer_times=0.25,
        once=True,
    ),
    Row("ials-tune", "`tune ials ml1m`, 20 trials", "irspack", 3, "ndcg@20"),
    Row("rp3beta-tune", "`tune rp3beta ml1m`, 20 trials", "irspack", 8, "ndcg@20"),
    Row(
        "nacf-tune-ml100k",
        "`tune nacf ml100k`, 50 trials, against 25 default fits",
        "benchbed",
        1,
        "valid ndcg@20",
        FIRST_RELEASE_WINNER - SLACK,
        peer_job="nacf-default-ml100k",
        peer_times=25,
    ),
    Row("rank-full", "Full ranking from factors, at 10, 20 and 50", "irspack", 2, "ndcg@20"),
    Row("rank-sampled", "1+99 ranking", "recbole", 20, None),
    Row("read", "Reading ML-1M, first time", "recbole", 5, None),
    Row("read-cached", "Reading ML-1M, from the cache", "recbole", 50, None, peer_job="read"),
    # RecBole draws a split of its own here.
    Row("ease-command", "`run ease ml1m --no-refit`", "recbole", 3, slack=0.005),
    beside_torch("list", "`list`"),
    beside_torch("show", "`show ucc-occf`"),
    beside_torch("data", "`data ml1m` from the cache"),
    beside_torch("compare", "`compare` on ML-1M"),
    Row(
        "first-run",
        "The first `run nacf demo`, against 1.5 later ones",
        "benchbed",
        1,
        slack=0,
        peer_job="second-run",
        peer_times=1.5,
    ),
    Row("sasrec-beauty-epoch", "SASRec epoch on Beauty", "rectools", 4, "ndcg@10"),
    Row("sasrec-ml1m-epoch", "SASRec epoch on ML-1M", "rectools", 2, "ndcg@10"),
    Row(
        "sasrec-beauty",
        "SASRec's whole fit on Beauty, against one epoch",
        "rectools",
        1,
        "ndcg@10",
        0.057,
        peer_job="sasrec-beauty-epoch",
    ),
    Row(
        "sasrec-ml1m",
        "SASRec's whole fit on ML-1M, against three epochs",
        "rectools",
        1,
        "ndcg@10",
        0.180,
        peer_job="sasrec-ml1m-epoch",
        peer_times=3,
    ),
    beside_neumf("dlfr", "DLFR", 2),
    beside_neumf("ucc-occf", "UCC-OCCF", 2),
    beside_neumf("widedeep", "Wide&Deep", 2),
    beside_neumf("deepicf", "DeepICF", 2),
    beside_neumf("attention", "DeepICF with attention", 10),
]

GPU_ROWS = [
    Row(
        "gpu-nacf-epoch-torch",
        "NACF epoch, paper settings",
        "torch",
        2,
        slack=EPOCH_SLACK,
        job="nacf-epoch",
    ),
    # A plain loop's first epoch reaches 0.115.
    on_gpu("nacf-epoch", "the same", 0.4, "recall@20", 0.115 - EPOCH_SLACK),
    on_gpu("nacf-tune", "`tune nacf ml1m`, 50 trials", 90, "recall@20", 0.260),
    on_gpu("neumf-samples", "NeuMF on 70 million samples, in a default fit", 1, "hr@10", 0.70),
    on_gpu("sasrec-ml1m", "SASRec's whole fit on ML-1M", 15, "ndcg@10", 0.180),
]
