"""Tiny models, which the tests name as `toys.py:Class`. Each fit leaves a line in `log`."""

import json
import os
import time
from functools import cache
from pathlib import Path

import numba
import torch
from pydantic import model_validator
from threadpoolctl import threadpool_info

from benchbed.api import InteractionSimilarity, Model, Params, search, setting


@cache
def noise(users, items):
    return torch.rand(users, items, generator=torch.Generator().manual_seed(0))


class Settings(Params):
    x: float = search(0.0, low=0.0, high=1.0)
    log: str = setting("")
    pause: float = setting(0.0)


class Bowl(Model[Settings]):
    """Popularity, drowned in more noise the further x is from 0.7."""

    def fit(self, data):
        self.note(data)
        time.sleep(self.params.pause)
        self.counts = torch.as_tensor(data.matrix.sum(axis=0)).float() / data.n_users
        self.noise = noise(data.n_users, data.n_items) * 5 * self.fault()

    def fault(self):
        return abs(self.params.x - 0.7)

    def score(self, users):
        return self.counts + self.noise[users]

    def note(self, data):
        if self.params.log:
            import scipy.linalg  # noqa: F401  Its BLAS is its own, and may be loaded this late.

            threads = [torch.get_num_threads(), *(p["num_threads"] for p in threadpool_info())]
            line = {
                "model": type(self).__name__,
                "x": self.params.x,
                "pid": os.getpid(),
                "pairs": data.n_pairs,
                "build": data.shared("token", lambda: os.urandom(8).hex()),
                "threads": sorted(set(threads)),
                "numba": numba.config.NUMBA_NUM_THREADS,
            }
            with Path(self.params.log).open("a") as file:
                file.write(json.dumps(line) + "\n")


class Other(Bowl):
    pass


class Epochal(Bowl):
    def fit(self, data):
        super().fit(data)
        for _ in range(6):
            yield 1.0

    def fault(self):
        # The defaults are then near the best, so far trials are poor whichever workers end first.
        return abs(self.params.x - 0.1)


class SlowSettings(Settings):
    epochs: int = setting(4)
    needs: int = setting(0)
    breaks_after: int = setting(1000)


class Slow(Bowl, Model[SlowSettings]):
    """Its noise falls until the epoch that it `needs`, or else until the last one that it has."""

    def fit(self, data):
        super().fit(data)
        whole, p = self.noise, self.params
        for epoch in range(1, p.epochs + 1):
            self.noise = whole * max(0, 1 - epoch / (p.needs or p.epochs))
            yield 1.0 if epoch <= p.breaks_after else float("nan")

    def fault(self):
        return 0.4 + abs(self.params.x - 0.1)


class Diverging(Bowl):
    def fit(self, data):
        super().fit(data)
        yield 1.0
        yield float("nan") if self.params.x > 0.5 else 1.0


class Hungry(Bowl):
    def fit(self, data):
        super().fit(data)
        if self.params.x > 0.5:
            raise MemoryError


class Broken(Bowl):
    def fit(self, data):
        raise ValueError("[red]no[/]")


class Fatal(Bowl):
    """Its defaults kill the process, as the system does when memory runs out."""

    def fit(self, data):
        super().fit(data)
        print("chatter")
        if self.params.x == 0:
            os._exit(9)


class CardSettings(Settings):
    error: str = setting("CUDA error: an illegal memory access was encountered")
    fits: tuple[int, ...] = setting(())
    """Which fits meet the error, by their line in the log."""
    defaults_crash: bool = setting(False)


class Card(Bowl, Model[CardSettings]):
    """Meets a GPU's error, which then lasts as long as the process."""

    def fit(self, data):
        super().fit(data)
        number = Path(self.params.log).read_text().count("\n") - 1
        spoilt = Path(f"{self.params.log}-{os.getpid()}")
        if number in self.params.fits or (self.params.defaults_crash and self.params.x == 0):
            spoilt.touch()
        if spoilt.exists():
            raise RuntimeError(self.params.error)


class GridSettings(Settings):
    x: float = setting(0.0)
    depth: int = search(1, low=1, high=2)
    sizes: tuple[int, ...] = search((8,), choices=[(8,), (8, 4), ()])


class Grid(Bowl, Model[GridSettings]):
    def fault(self):
        return 0.0 if (self.params.depth, self.params.sizes) == (2, (8, 4)) else 1.0


class Outlier(Bowl):
    @classmethod
    def defaults(cls, data):
        return {"x": 3.0}


class EdgeSettings(Settings):
    x: float = search(0.3, low=0.1, high=0.5)


class Cramped(Bowl, Model[EdgeSettings]):
    """Its best x lies above its range."""


class LimitedSettings(Settings):
    x: float = search(0.3, low=0.1, high=0.5, le=0.5)


class Limited(Bowl, Model[LimitedSettings]):
    pass


class Weight(Params):
    weight: float = search(0.0, low=0.0, high=1.0)


class Weighted(InteractionSimilarity[Weight]):
    pass


class Neighbourly(Bowl):
    similarity_kind = InteractionSimilarity

    def fault(self):
        return 1 - self.similarity.params.weight


class Needy(Bowl):
    needs = ("attributes",)


class CappedSettings(Settings):
    cap: float = setting(0.5)

    @model_validator(mode="after")
    def _within(self):
        if self.x > self.cap:
            raise ValueError("x exceeds cap")
        return self


class Capped(Bowl, Model[CappedSettings]):
    pass
