"""From `--workers` and `--scheduler` to a pool."""

from importlib.util import find_spec

from benchbed.errors import UserError
from benchbed.experiment.search.pools.base import Inline, Pool
from benchbed.experiment.search.pools.local import Local


def choose_pool(device: str, workers: int | None, scheduler: str | None) -> Pool:
    if scheduler is None:
        return Inline(device) if workers is None else Local(device, workers)
    if workers is not None:
        raise UserError("Give either --workers or --scheduler: a cluster has its own workers.")
    if find_spec("distributed") is None:
        raise UserError('--scheduler needs Dask. Install it with: pip install "benchbed[cluster]"')
    from benchbed.experiment.search.pools.cluster import Cluster

    return Cluster(device, scheduler)
