"""implicit."""

import common
from common import attempt, timed
from implicit.nearest_neighbours import CosineRecommender


def itemknn():
    train = common.matrix("train").astype(float)
    # It counts an item among its own neighbours.
    model = CosineRecommender(K=common.NEIGHBORS + 1, num_threads=common.THREADS)
    seconds, _ = timed(lambda: model.fit(train, show_progress=False))
    yield attempt(seconds, train @ model.similarity.T)


common.serve({"itemknn": itemknn})
