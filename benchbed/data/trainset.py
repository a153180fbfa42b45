"""What a model may learn from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, sparray

from benchbed.data.catalogue import Attributes, Catalogue
from benchbed.data.corpus import Corpus
from benchbed.data.histories import Histories, order_pairs
from benchbed.errors import PluginError, Unfit
from benchbed.ops.device import clock, require_memory
from benchbed.ops.linalg import gram, inverse_memory
from benchbed.ops.pattern import Pattern
from benchbed.ops.sampling import Sampler, Unseen
from benchbed.ops.sparse import Sparse, normalized_adjacency, power

_LARGEST_SHARED_GRAM = 1 << 28
_MOST_KEPT_BYTES = 1 << 29
_COO_ENTRY = 20
_OF_TIMES = {
    "timestamps": ("times", "data.time_column=NAME"),
    "dates": ("times that all users share", "data.time_column=NAME, for a column of dates"),
    "order": ("an order in each user's items", "data.time_column=row, if its rows are in order"),
}


@dataclass(frozen=True)
class _Built:
    value: Any
    versions: dict[int, int]
    seconds: float
    read: set[str]


@dataclass(frozen=True, eq=False)
class TrainSet:
    """Training interactions and side data. Nothing in it leads to held-out data."""

    matrix: csr_array
    """users × items, float32 ones, with sorted indices."""
    catalogue: Catalogue
    timestamps: np.ndarray | None = None
    """int64 microseconds since 1970, in the order of `matrix.indices`."""
    tie_seed: int = 0
    """The seed of the hashes with which the protocol ordered equal times."""
    times_are_places: bool = False
    """Whether the times only order each user's own pairs, and do not compare between users."""
    _shared: dict[object, _Built] = field(default_factory=dict, repr=False)
    _saved: dict[object, float] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, corpus: Corpus, chosen: np.ndarray | slice, tie_seed: int) -> TrainSet:
        """The chosen pairs of a corpus."""
        times = None if corpus.times is None else corpus.times[chosen]
        matrix = corpus.matrix(chosen)
        return cls(matrix, corpus.catalogue, times, tie_seed, corpus.times_are_places)

    def without_absent_users(self) -> TrainSet:
        """The same with the users who have no pair taken out, and the others numbered anew."""
        users = np.flatnonzero(np.diff(self.matrix.indptr))
        catalogue = self.catalogue.of_users(users)
        return replace(self, matrix=self.matrix[users], catalogue=catalogue, _shared={}, _saved={})

    @property
    def n_users(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def n_items(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def n_pairs(self) -> int:
        return int(self.matrix.nnz)

    @property
    def attributes(self) -> Attributes | None:
        return self.catalogue.attributes

    @property
    def categories(self) -> csr_array | None:
        """items × categories, ones."""
        return self.catalogue.categories

    @property
    def links(self) -> csr_array | None:
        """users × users, symmetric, ones."""
        return self.catalogue.links

    @property
    def vectors(self) -> np.ndarray | None:
        """items × width."""
        return self.catalogue.vectors

    def require(self, needs: Sequence[str], model: str, dataset: str) -> None:
        """Refuse data that lacks a part of the side data, or the times, that a model `needs`."""
        parts, values = self.catalogue.parts(), self.catalogue.by_field()
        values["dates"] = None if self.times_are_places else self.timestamps
        known = _OF_TIMES | {n: (p["what"], p["setting"] + "=FILE") for n, p in parts.items()}
        choices = [need.split(" or ") for need in needs]
        if unknown := [name for names in choices for name in names if name not in known]:
            listed = ", ".join(map(repr, sorted(known)))
            raise PluginError(f"{model}.needs holds {unknown[0]!r}. It is a tuple of {listed}.")
        for names in choices:
            what, remedy = (" or ".join(known[name][at] for name in names) for at in (0, 1))
            if all(values.get(name, self.timestamps) is None for name in names):
                raise Unfit(
                    f"{model} needs {what}, and {dataset} has none. "
                    f"Your own table takes --set {remedy}."
                )

    def sparse(self, device: torch.device) -> Sparse:
        """`matrix` on a device."""
        return self.shared(("sparse", device), lambda: Sparse.from_scipy(self.matrix, device))

    def histories(self, device: torch.device) -> Histories:
        """Every user's items. They are sorted by time only once a model asks for their order."""
        in_order = partial(self.shared, ("order", device), partial(self._in_order, device))
        users = torch.arange(self.n_users, device=device)
        return Histories(self.hashes(device)[0], users, self.sparse(device), in_order)

    def _in_order(self, device: torch.device) -> torch.Tensor:
        if self.timestamps is None:
            raise Unfit("The model needs each user's items in order, and this data has no times.")
        users, items = self.matrix.nonzero()
        order = order_pairs(users, items, self.catalogue, self.tie_seed, self.timestamps)
        return torch.tensor(items[order], dtype=torch.int32, device=device)

    def graph(self, device: torch.device, social: float = 0.0) -> Sparse:
        """The normalised adjacency, over the users and then the items. A link weighs `social`."""
        if not social:
            return self.shared(("graph", device), lambda: normalized_adjacency(self.matrix, device))
        if self.links is None:
            raise Unfit("The model needs links between users, and this data has none.")
        return normalized_adjacency(self.matrix, device, social * self.links)

    def sampler(self, device: torch.device) -> Sampler:
        return self.shared(("sampler", device), lambda: Sampler(self.sparse(device)))

    def gram(self, device: torch.device, user_power: float = 0) -> torch.Tensor:
        """RᵀR, items × items, which the caller may overwrite. Refused where it cannot fit.

        Each user counts as their degree to the power of minus `user_power`.
        """
        size = 4 * self.n_items**2
        kept = size <= _LARGEST_SHARED_GRAM and not user_power
        needed = inverse_memory(self.n_items) + size * kept
        require_memory(needed, device, f"A dense matrix of {self.n_items:,} items squared")
        r = self.sparse(device)
        if kept:
            return self.shared(("gram", device), lambda: gram(r)).clone()
        return gram(r.scaled(power(r.degrees, -user_power / 2)) if user_power else r)

    def hashes(self, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
        """The hashes of the users' and the items' raw ids."""
        users, items = self.catalogue.user_hashes, self.catalogue.item_hashes
        return torch.tensor(users, device=device), torch.tensor(items, device=device)

    def shared[T](self, key: object, build: Callable[[], T]) -> T:
        """Build something once for every trial and seed on this data. It must not be changed.

        Of what only other fits have asked for, the longest unused is dropped beyond a bound.
        """
        read = self.catalogue.read
        if key not in self._shared:
            self._make_room()
            earlier, started = set(read), clock()
            read.clear()
            try:
                value = build()
                versions = {id(tensor): tensor._version for tensor in _tensors(value)}
                self._shared[key] = _Built(value, versions, clock() - started, set(read))
            finally:
                read |= earlier
            self._saved[key] = 0.0
        built = self._shared[key] = self._shared.pop(key)
        self._saved.setdefault(key, built.seconds)
        read |= built.read
        found: T = built.value
        return found

    def _make_room(self) -> None:
        kept = 0
        for key in reversed([key for key in self._shared if key not in self._saved]):
            kept += sum(map(_bytes, _arrays_in(self._shared[key].value)))
            if kept > _MOST_KEPT_BYTES:
                del self._shared[key]

    @property
    def seconds_saved(self) -> float:
        """How long others took to build what this copy has shared."""
        return sum(self._saved.values())

    def unread(self) -> TrainSet:
        """The same data, to look at without that counting as a use of its side data."""
        return replace(self, catalogue=self.catalogue.unread(), _saved={})

    def lend(self) -> TrainSet:
        """A copy for one plugin, so that its mistakes reach no other."""
        times = None if self.timestamps is None else self.timestamps.copy()
        matrix, catalogue = self.matrix.copy(), self.catalogue.lend()
        return replace(self, matrix=matrix, catalogue=catalogue, timestamps=times, _saved={})

    def take_back(self, lent: TrainSet) -> bool:
        """Whether a lent copy is unchanged. If not, all that was built from it is forgotten."""
        # torch counts each tensor's in-place changes, from 0.
        same = map(np.array_equal, self._arrays(), lent._arrays(), strict=False)
        intact = all(same) and all(
            tensor._version == built.versions.get(id(tensor), 0)
            for built in self._shared.values()
            for tensor in _tensors(built.value)
        )
        if not intact:
            self._shared.clear()
        return intact

    def _arrays(self) -> Iterator[Any]:
        for value in (self.matrix, self.timestamps, *self.catalogue.by_field().values()):
            if isinstance(value, csr_array):
                yield from (value.shape, value.data, value.indices, value.indptr)
            elif not isinstance(value, tuple):
                yield value.codes if isinstance(value, Attributes) else value

    def __getstate__(self) -> dict[str, Any]:
        # What was built here lies on this machine's devices.
        return vars(self) | {"_shared": {}, "_saved": {}}


def _bytes(array: Any) -> int:
    # One of torch's sparse layouts has no size of its own.
    plain = getattr(array, "layout", torch.strided) == torch.strided
    return int(array.nbytes if plain else _COO_ENTRY * array._nnz())


def _tensors(value: Any) -> Iterator[torch.Tensor]:
    return (array for array in _arrays_in(value) if isinstance(array, torch.Tensor))


def _arrays_in(value: Any) -> Iterator[torch.Tensor | np.ndarray]:
    """The arrays in a shared value, with those that it has since derived and kept."""
    if isinstance(value, torch.Tensor | np.ndarray):
        yield value
    elif isinstance(value, tuple | list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _arrays_in(part)
    elif isinstance(value, Sparse | Pattern | Sampler | Unseen | sparray):
        yield from _arrays_in(vars(value))
