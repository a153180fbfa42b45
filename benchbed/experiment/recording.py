"""From the outcome of a run to its record."""

import platform
import re
import sys
import uuid
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import torch

from benchbed.experiment.loop import Outcome
from benchbed.results.record import Record, Search, Seconds


def make_record(outcome: Outcome, search: Search | None = None) -> Record:
    job, fit = outcome.job, outcome.fit
    bench, recipe = job.bench, job.recipe
    model, similarity = recipe.combination.model, recipe.combination.similarity
    label = re.sub(
        r"[^a-z0-9]+",
        "-",
        f"{bench.dataset} {bench.protocol_entry.name} {recipe.combination}".lower(),
    )
    return Record(
        id=f"{label[:80].strip('-')}-{uuid.uuid4().hex[:12]}",
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        model=model.name,
        similarity=similarity.name if similarity else None,
        dataset=bench.dataset,
        protocol=bench.protocol_entry.name,
        seed=job.seed,
        device=str(job.device),
        params=recipe.params,
        preset=recipe.preset,
        refit=outcome.refit,
        data=bench.data,
        metric=job.selects_on,
        headline=job.headline,
        valid=outcome.choice.valid,
        test=outcome.test.metrics(),
        best_epoch=outcome.choice.best_epoch,
        seconds=Seconds(
            train=fit.setup_seconds + sum(fit.epoch_seconds),
            epoch=median(fit.epoch_seconds) if fit.epoch_seconds else None,
            evaluate=outcome.test_seconds,
        ),
        search=search,
        dataset_params=bench.dataset_params,
        similarity_params=recipe.similarity_params,
        protocol_params=bench.protocol.params.model_dump(mode="json"),
        changed=bench.changed,
        plugin=model.origin,
        similarity_plugin=similarity.origin if similarity else None,
        protocol_plugin=bench.protocol_entry.origin,
        dataset_plugin=bench.dataset_origin,
        counts=outcome.fold.counts() | outcome.test.counts,
        curves=outcome.choice.curves,
        peak_memory_mb=round(_peak_bytes(job.device) / 1e6, 1),
        versions=versions(),
        hardware=hardware(job.device),
    )


def per_user_results(outcome: Outcome) -> dict[str, np.ndarray]:
    """Each test metric by user, with `users` (their indices) and `activity` (their known items)."""
    users = outcome.fold.users
    activity = np.diff(outcome.fold.known.matrix.indptr)[users]
    metrics = {
        name: np.asarray(values, np.float32) for name, values in outcome.test.per_user.items()
    }
    return metrics | {"users": users.astype(np.int32), "activity": activity.astype(np.int32)}


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("benchbed", "torch", "numpy", "scipy")}
    return libraries | {"python": platform.python_version()}


def hardware(device: torch.device) -> dict[str, str]:
    found = {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": _processor(),
        "threads": str(torch.get_num_threads()),
    }
    return found | ({"gpu": torch.cuda.get_device_name(device)} if device.type == "cuda" else {})


@cache
def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor()


def _peak_bytes(device: torch.device) -> int:
    """The most that this process has held so far, on the device that it ran on."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
