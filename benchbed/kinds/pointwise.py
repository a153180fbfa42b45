"""Neural models that score one (user, item) pair at a time, and learn from cross-entropy."""

import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from benchbed.base.settings import Range, search, setting
from benchbed.data.trainset import TrainSet
from benchbed.kinds.evidence import two_digits
from benchbed.kinds.sizing import SizedModel, batch_size_for, scaled_decay
from benchbed.ops.device import blocks
from benchbed.ops.pairs import batch_penalty
from benchbed.ops.sampling import Batch, Sampler
from benchbed.ops.training import GradientParams, train

_LARGEST_BATCH = 20480
# About as many numbers as a pair's hidden layers hold.
_PAIR_WIDTH = 256
_TILE_USERS = 32
_L2_REACH = 30

type Logits = Callable[[Tensor, Tensor], Tensor]


def _negative_power(data: TrainSet) -> float:
    return round(min(max(1 - 0.125 * math.log(data.n_pairs / data.n_items), 0.0), 1.0), 2)


class PointwiseParams(GradientParams):
    dim: int = search(32, "Width of the embeddings.", choices=(16, 32, 64, 128), ge=1)
    lr: float = search(
        1e-2,
        "Adam's learning rate; by default lower for light users.",
        low=1e-3,
        high=0.1,
        log=True,
        gt=0,
    )
    l2: float = search(
        1e-3,
        "Penalty on a batch's embeddings; its default and range follow the data's size.",
        low=1e-6,
        high=0.1,
        log=True,
        ge=0,
    )
    weight_decay: float = search(
        0.3, "Decoupled weight decay, as in AdamW.", low=0.01, high=3.0, log=True, ge=0
    )
    batch_size: int = setting(
        _LARGEST_BATCH,
        "Samples in a step, negatives included; fewer by default on small data.",
        ge=1,
    )
    negatives: int = setting(4, "Negatives drawn for each positive.", ge=1)
    negative_power: float = setting(
        0.0,
        "Negatives follow this power of their popularity; by default higher in a longer tail.",
        ge=0,
        le=1,
        follows=_negative_power,
        formerly=0.0,
    )
    epochs: int = setting(12, "The most epochs to train.", ge=1)
    validate_every: int = setting(3, "Epochs between validations.", ge=1)


class PointwiseModel[S: PointwiseParams = PointwiseParams](SizedModel[S]):
    """Define `build` and `logits`, and `tables` for the L2 penalty."""

    revision = 2
    l2_scale: ClassVar[float] = 3.0
    """The default `l2` is this over the number of users, and at most 0.02."""
    presets = {
        "paper": {
            "lr": 1e-3,
            "batch_size": 256,
            "negatives": 4,
            "negative_power": 0.0,
            "epochs": 30,
            "schedule": "constant",
            "beta2": 0.999,
            "weight_decay": 0.0,
            "l2": 0.0,
            "validate_every": 1,
            "patience": 5,
        }
    }

    @classmethod
    def defaults(cls, data: TrainSet) -> dict[str, Any]:
        samples = data.n_pairs * (1 + cls.settings_type.model_fields["negatives"].default)
        items_a_user = data.n_pairs / data.n_users
        values = {
            "batch_size": batch_size_for(samples, steps=(24, 48), sizes=(2560, _LARGEST_BATCH)),
            "l2": cls._usual_l2(data),
            "weight_decay": scaled_decay(0.3, data),
            # The fewer a user's items, the sooner they are memorised and the best epoch is past.
            "lr": round(min(max(4e-4 * items_a_user, 0.003), 0.01), 4),
            "validate_every": min(math.ceil(items_a_user / 10), 3),
        }
        return cls.settings_type.inherited(PointwiseParams, values)

    @classmethod
    def search_space(cls, data: TrainSet, similarity: Any) -> dict[str, Range]:
        space, l2 = super().search_space(data, similarity), cls._usual_l2(data)
        low, high = two_digits(l2 / _L2_REACH), two_digits(l2 * _L2_REACH)
        around = {"l2": Range(low, high, log=True)} if l2 else {}
        return space | cls.settings_type.inherited(PointwiseParams, around)

    @classmethod
    def _usual_l2(cls, data: TrainSet) -> float:
        return two_digits(min(cls.l2_scale / data.n_users, 0.02))

    def build(self, data: TrainSet) -> None:
        self.n_items = data.n_items

    def logits(self, users: Tensor, items: Tensor) -> Tensor:
        """B × c logits of `users` (B) with `items`: B × c, or 1 × c where all users share them."""
        raise NotImplementedError(f"{type(self).__name__} must define logits()")

    def tables(self) -> tuple[list[Tensor], list[Tensor]]:
        """The tables with a row for each user, and those with a row for each item."""
        return [], []

    def penalty(self, batch: Batch) -> Tensor | float:
        """l2/2 times the mean, over the batch's samples, of their rows' squared norms."""
        sides = zip(self.tables(), (batch.users, batch.items), strict=True)
        l2 = self.params.l2
        return sum(batch_penalty(table, rows, l2) for tables, rows in sides for table in tables)

    def fit(self, data: TrainSet) -> Iterator[float]:
        yield from self.learn(data, self.logits, self.params)

    def learn(
        self, data: TrainSet, logits: Logits, params: PointwiseParams, weights: Any = None
    ) -> Iterator[float]:
        """Train `weights` (by default, all) through `logits`. Pre-training passes its own."""
        (sampler, offsets), width = self._negatives(data, params), 1 + params.negatives
        positives = max(1, round(params.batch_size * self.growth) // width)
        labels = (torch.arange(width, device=self.device) == 0).float()

        def loss(batch: Batch) -> Tensor:
            scores = logits(batch.users, batch.items)
            if offsets is not None:
                scores = scores - offsets.take(batch.items)
            value = binary_cross_entropy_with_logits(scores, labels.expand_as(scores))
            return value + self.penalty(batch) if params.l2 else value

        return train(
            weights or self.parameters(),
            lambda: sampler.epoch(positives, params.negatives),
            loss,
            math.ceil(len(sampler.pairs) / positives),
            params,
        )

    def _negatives(self, data: TrainSet, params: PointwiseParams) -> tuple[Sampler, Tensor | None]:
        """The sampler, and what each item's logit must lose to undo its bias, if it has one.

        In a long tail, uniform negatives seldom meet the popular items, whose order decides a list.
        """
        if not params.negative_power:
            return data.sampler(self.device), None
        matrix = data.sparse(self.device)
        degrees = matrix.columns.bincount(minlength=data.n_items)
        shares = ((degrees + 1) ** params.negative_power).round()
        return Sampler(matrix, shares.long()), (shares / shares.mean()).log()

    def pretrain(self, data: TrainSet, logits: Logits, weights: list[Any], epochs: int) -> None:
        list(self.learn(data, logits, self.params.model_copy(update={"epochs": epochs}), weights))

    def score(self, users: Tensor) -> Tensor:
        return self.in_tiles(users, self.logits)

    def in_tiles(self, users: Any, logits: Callable[[Any, Tensor], Tensor]) -> Tensor:
        """The `logits` of all items, for users or for their histories."""
        items = torch.arange(self.n_items, device=self.device)[None]
        out = self._scores_for(users, self.n_items)
        # Tiles span several users and items, so neither side's own work is repeated for each pair.
        for strip in blocks(self.n_items, _TILE_USERS * _PAIR_WIDTH, self.device):
            some = items[:, strip]
            for part in blocks(len(users), some.shape[1] * _PAIR_WIDTH, self.device):
                out[part, strip] = logits(users[part], some)
        return out

    def score_candidates(self, users: Tensor, items: Tensor) -> Tensor:
        out = self._scores_for(users, items.shape[1])
        for part in blocks(len(users), items.shape[1] * _PAIR_WIDTH, self.device):
            out[part] = self.logits(users[part], items[part])
        return out

    def _scores_for(self, users: Tensor, width: int) -> Tensor:
        """Made first: small results kept between large temporaries would fragment the heap."""
        return next(self.parameters()).new_empty(len(users), width)
