"""The base of the similarities that are zero for two rows with nothing in common."""

from collections.abc import Callable

from torch import Tensor

from benchbed.api import InteractionSimilarity, Sparse, TrainSet, filled_gram


class Overlap(InteractionSimilarity):
    """Define `of_common`. On sparse data, only the pairs that share something are then scored."""

    revision = 1
    pairwise = True

    def of_common(self, common: Tensor, rows: Tensor, others: Tensor | slice) -> Tensor:
        """The similarity of `rows` and `others`, from their dot products, to overwrite."""
        raise NotImplementedError(f"{type(self).__name__} must define of_common()")

    def score(self, block: Tensor) -> Tensor:
        return self.of_common(self.rows[block] @ self.rows.T, block[:, None], slice(None))

    def compact_score(self, block: Tensor) -> Tensor | Sparse:
        """`score`, as a `Sparse` where nearly all of it is zero."""
        if type(self).score is not Overlap.score:
            return self.score(block)
        common = self.rows[block].compact_product(self.rows.T)
        if isinstance(common, Tensor):
            return self.of_common(common, block[:, None], slice(None))
        return common.with_values(self.of_common(common.values, block[common.rows], common.columns))

    def shared_score(self, data: TrainSet) -> Callable[[Tensor], Tensor | Sparse]:
        """`compact_score`. On dense data, all fits on the same rows share their dot products."""
        cls, rows = type(self), self.rows
        if (cls.score, cls.compact_score) != (Overlap.score, Overlap.compact_score):
            return self.compact_score
        if (whole := data.shared(("overlaps", rows), lambda: filled_gram(rows.T))) is None:
            return self.compact_score
        return lambda block: self.of_common(whole[block], block[:, None], slice(None))
