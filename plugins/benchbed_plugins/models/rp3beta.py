"""RP3β (Paudel et al., 2016): W_ij = d_j^-β Σ_u (R_ui / d_i)^α (R_uj / d_u)^α, scores = RW."""

from torch import Tensor

from benchbed.api import (
    Histories,
    Model,
    Params,
    Sparse,
    TrainSet,
    by_evidence,
    filled_gram,
    nearest,
    power,
    search,
    while_scoring,
)
from benchbed_plugins import citations


class Settings(Params):
    alpha: float = search(
        0.7,
        "The power of each step's probability.",
        low=0,
        high=1.5,
        ge=0,
        follows=by_evidence(0.4, 0.75),
    )
    beta: float = search(
        0.6,
        "How much popular items are damped.",
        low=0,
        high=1.2,
        ge=0,
        follows=by_evidence(0.0, 0.55),
    )
    neighbors: int = search(
        120,
        "Kept in each row, then column.",
        low=10,
        high=2000,
        log=True,
        ge=1,
        follows=by_evidence(800, 120, log=True),
    )
    normalize: bool = search(
        False,
        "Scale the rows to sum to 1.",
        choices=(True, False),
        # It suits rich data, and elsewhere gives a rare item's few paths too much weight.
        follows=lambda data: by_evidence(0.0, 1.0)(data) >= 0.75,
    )


class RP3Beta(Model[Settings]):
    """A three-step random walk from the user, with popular items damped."""

    revision = 2
    citation = citations.RP3BETA

    def fit(self, data: TrainSet) -> None:
        params, by_user = self.params, data.sparse(self.device)
        by_item, hashes = by_user.T, data.hashes(self.device)[1]
        starts, damping = (power(by_item.degrees, -x) for x in (params.alpha, params.beta))
        halfway = by_user.scaled(power(by_user.degrees, -params.alpha / 2))
        whole = data.shared(("walks", by_user, params.alpha), lambda: filled_gram(halfway))

        def steps(block: Tensor) -> Tensor | Sparse:
            paths = halfway.T[block].compact_product(halfway) if whole is None else whole[block]
            return paths.mul_(damping) if isinstance(paths, Tensor) else paths.scaled(None, damping)

        columns, values = nearest(steps, hashes, params.neighbors)
        values *= power(values.sum(1), -1)[:, None] if params.normalize else starts[:, None]
        by_column = Sparse.from_lists(columns, values, data.n_items).T
        self.neighbors, self.weights = nearest(
            lambda rows: by_column[rows], hashes, params.neighbors
        )

    @while_scoring
    def walk(self) -> Sparse:
        return Sparse.from_lists(self.neighbors, self.weights, len(self.neighbors)).T

    def score_histories(self, histories: Histories) -> Tensor:
        return histories.matrix @ self.walk()
