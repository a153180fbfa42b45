"""irspack."""

import common
import irspack
import numpy as np
from common import THREADS, attempt, timed
from threadpoolctl import threadpool_limits

TRAIN = common.matrix("train")
EVERYONE = np.arange(TRAIN.shape[0])


def fit(recommender, **settings):
    seconds, model = timed(lambda: recommender(TRAIN, **settings).learn())
    return attempt(seconds, model.get_score(EVERYONE))


def ials(epochs):
    return {
        "n_components": common.DIM,
        "alpha0": common.IALS["unobserved_weight"],
        "reg": common.IALS["l2"],
        "nu": 1.0,
        "max_cg_steps": common.IALS["cg_steps"],
        "train_epochs": epochs,
        "n_threads": THREADS,
    }


def rank_full():
    factors = np.load(common.folder() / "factors.npz")
    users, items = factors["users"], factors["items"]

    class Given(irspack.BaseRecommender):
        def get_score_block(self, begin, end):
            return users[begin:end] @ items.T

        def _learn(self):
            pass

        def get_score(self, indices):
            return users[indices] @ items.T

    model, evaluator = (
        Given(TRAIN),
        irspack.Evaluator(common.matrix("test"), n_threads=THREADS, mb_size=2048),
    )
    # BLAS's idle threads spin, which halves the speed of the evaluator's own.
    with threadpool_limits(1, "blas"):
        seconds, metrics = timed(lambda: evaluator.get_scores(model, [10, 20, 50]), warm=True)
    yield attempt(seconds, quality=dict(metrics))


def tune(recommender):
    """Only the search is timed. Its winner is then fitted on all of TRAIN, as ours is."""
    evaluator = irspack.Evaluator(common.matrix("valid"), cutoff=20, n_threads=THREADS)
    options = {"n_trials": common.TRIALS, "tuning_random_seed": 0, "n_threads": THREADS}
    data = common.matrix("tuning")
    with threadpool_limits(1, "blas"):
        seconds, (best, _) = timed(lambda: recommender.tune(data, evaluator, **options))
    winner = recommender(TRAIN, **best, n_threads=THREADS).learn()
    yield attempt(seconds, winner.get_score(EVERYONE))


common.serve(
    {
        "ease": lambda: [fit(irspack.DenseSLIMRecommender, reg=common.EASE_L2)],
        "rp3beta": lambda: [
            fit(
                irspack.RP3betaRecommender,
                **common.RP3,
                top_k=common.NEIGHBORS,
                normalize_weight=False,
                n_threads=THREADS,
            )
        ],
        "ials-goal": lambda: (
            fit(irspack.IALSRecommender, **ials(n)) for n in range(2, common.IALS["epochs"] + 1)
        ),
        "ials-tune": lambda: tune(irspack.IALSRecommender),
        "rp3beta-tune": lambda: tune(irspack.RP3betaRecommender),
        "rank-full": rank_full,
    }
)
