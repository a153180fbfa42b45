"""s(u, i) = d_i."""

from torch import Tensor

from benchbed.api import Model, TrainSet


class Popularity(Model):
    """Ranks items by their number of users."""

    def fit(self, data: TrainSet) -> None:
        self.counts = data.sparse(self.device).T.degrees.float()

    def score(self, users: Tensor) -> Tensor:
        return self.counts.expand(len(users), -1)
