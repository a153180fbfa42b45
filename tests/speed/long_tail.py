"""Generated data of MovieLens 20M's shape."""

from pathlib import Path

import numpy as np

from benchbed.api import Dataset, DatasetParams, Tables, setting

USERS, ITEMS, PAIRS, GROUPS = 138_000, 27_000, 20_000_000, 20
LINKS_EACH, WIDTH = 5, 32


class Settings(DatasetParams):
    share: float = setting(1.0, "Of the users and the pairs. The catalogue stays.", gt=0)


class LongTail(Dataset[Settings]):
    """Log-normal activity and Zipf popularity, with a taste group for each user."""

    def files(self):
        return [Path(__file__)]

    def load(self):
        import pandas as pd

        rng, n_users = np.random.default_rng(0), round(USERS * self.params.share)
        pairs = round(PAIRS * self.params.share)
        activity = rng.lognormal(0, 1.2, n_users) + 0.3
        # Popular items are drawn twice, so more are drawn than are kept.
        users = np.repeat(np.arange(n_users), (1.5 * pairs * activity / activity.sum()).astype(int))
        popularity = (np.arange(ITEMS) + 150.0) ** -1.5
        items = np.searchsorted(np.cumsum(popularity) / popularity.sum(), rng.random(len(users)))
        own = items - items % GROUPS + users % GROUPS
        items = np.where(rng.random(len(users)) < 0.2, own, items).clip(max=ITEMS - 1)
        keys = np.sort(users * ITEMS + items)
        keys = rng.permutation(keys[np.diff(keys, prepend=-1) > 0])[:pairs]
        times = rng.integers(800_000_000, 1_400_000_000, len(keys))
        everyone, everything = np.arange(n_users), np.arange(ITEMS)
        linked = np.repeat(everyone, LINKS_EACH)
        friends = (n_users * rng.random(len(linked)) ** 2).astype(int)
        vectors = pd.DataFrame(rng.normal(size=(ITEMS, WIDTH))).add_prefix("x")
        return Tables(
            pd.DataFrame({"user": keys // ITEMS, "item": keys % ITEMS, "time": times}),
            pd.DataFrame(
                {
                    "user": everyone,
                    "gender": everyone % 2,
                    "age": everyone % 7,
                    "occupation": everyone % GROUPS,
                }
            ),
            pd.DataFrame(
                {"item": everything, "categories": [[f"g{i % GROUPS}"] for i in everything]}
            ),
            links=pd.DataFrame({"user": linked, "friend": friends}),
            vectors=vectors.assign(item=everything),
        )
