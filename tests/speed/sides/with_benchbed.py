"""benchbed's side of every row."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from functools import partial

import common
import numpy as np
from common import attempt, timed


def job(model, dataset="ml1m", protocol="full", preset=None, **settings):
    from benchbed.experiment.plan import make_plan
    from benchbed.ops.device import choose_device

    (run,) = make_plan("run", model, dataset, protocol, settings=settings, preset=preset).runs
    return replace(run, device=choose_device(common.device()))


def train(planned):
    from benchbed.experiment.fitting import fitting

    data = planned.benchmark.split.test.fitted
    # Each attempt builds its own graph, sampler and Gram matrix, as the peers do.
    data = replace(data, _shared={})
    with fitting(planned.recipe, data, planned.device, 0) as fit:
        list(fit.epochs())
    common.note_peak()
    return fit


def quality(planned, fit):
    from benchbed.experiment.loop import evaluate

    return evaluate(planned, fit, planned.benchmark.split.test).metrics()


def warm_up(model, protocol="full", dataset="demo"):
    """A short fit, on just enough users that it takes the kernels."""
    planned = job(model, dataset, protocol, **{"data.n_users": 2100})
    if "epochs" in planned.recipe.params:
        planned = job(model, dataset, protocol, **{"data.n_users": 2100}, epochs=1)
    quality(planned, train(planned))


def fit_seconds(fit):
    return fit.setup_seconds + sum(fit.epoch_seconds)


def fits(model, *ladder, epoch_only=False, with_test=False, **shared):
    """One attempt for each set of settings."""

    def attempts():
        warm_up(model)
        for settings in ladder or [{}]:
            planned = job(model, **shared, **settings)
            fit = train(planned)
            seconds = sum(fit.epoch_seconds) if epoch_only else fit_seconds(fit)
            if with_test:
                testing, metrics = timed(partial(quality, planned, fit))
                yield attempt(seconds + testing, quality=metrics)
            else:
                yield attempt(seconds, quality=quality(planned, fit))

    return attempts


def neumf_samples():
    warm_up("neumf")
    planned = job("neumf", "ml1m-ncf", "loo99")
    fit = train(planned)
    samples = len(fit.epoch_seconds) * fit.data.n_pairs * (1 + fit.model.params.negatives)
    yield attempt(sum(fit.epoch_seconds) * 70e6 / samples, quality=quality(planned, fit))


def epoch(model, **settings):
    return fits(
        model, epoch_only=True, preset="paper", epochs=1, batch_size=common.BATCH, **settings
    )


def sasrec(dataset, **settings):
    def attempts():
        warm_up("sasrec", "loo", "demo-social")
        planned = job("sasrec", dataset, "loo", **common.IN_ORDER[dataset], **settings)
        fit = train(planned)
        yield attempt(fit_seconds(fit), quality=quality(planned, fit))

    return attempts


def ranking(dataset, protocol):
    def attempts():
        planned = job("ials", dataset, protocol, dim=common.DIM, epochs=1)
        fit = train(planned)
        if protocol == "full":
            import torch

            factors = np.load(common.folder() / "factors.npz")
            fit.model.load_state({name: torch.tensor(factors[name]) for name in factors})
        seconds, metrics = timed(lambda: quality(planned, fit), warm=True)
        yield attempt(seconds, quality=metrics)

    return attempts


def reading(cached):
    def attempts():
        import benchbed.api
        import benchbed.datasets.prepare  # noqa: F401
        from benchbed.datasets.loading import resolve_dataset

        with tempfile.TemporaryDirectory() as cache:
            os.environ["BENCHBED_CACHE"] = cache
            yield attempt(timed(lambda: resolve_dataset("ml1m", {}).load(), warm=cached)[0])

    return attempts


def call(arguments, *more):
    return subprocess.check_output([sys.executable, "-m", "benchbed", *arguments.split(), *more])


def command(arguments, calls=1):
    """The last of `calls` is timed."""

    def attempts():
        for _ in range(calls):
            with tempfile.TemporaryDirectory() as out:
                options = "--json", "--out", out, "--device", common.device()
                seconds, printed = timed(partial(call, arguments, *options))
        record = json.loads(printed)
        valid = {f"valid {name}": value for name, value in record["valid"].items()}
        yield attempt(seconds, quality=record["test"] | valid)

    return attempts


def tune(model, dataset, trials):
    """Once the data is cached and the kernels are compiled, as in every other row."""

    def attempts():
        with tempfile.TemporaryDirectory() as out:
            call(f"tune {model} ml100k --protocol full --trials 1 --out", out)
        yield from command(f"tune {model} {dataset} --protocol full --trials {trials}")()

    return attempts


def just_installed(attempts):
    """With no data cached and no kernel compiled."""

    def anew():
        with tempfile.TemporaryDirectory() as cache:
            os.environ |= {"BENCHBED_CACHE": cache, "NUMBA_CACHE_DIR": cache}
            yield from attempts()

    return anew


def start(arguments, before=None):
    def attempts():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            if before:
                call(before)
            os.environ["BENCHBED_CACHE"] = folder
            first = call(arguments)
            seconds, printed = common.timed_start("-m", "benchbed", *arguments.split())
        # The peak would be that of the calls before.
        yield attempt(seconds, quality={"same": float(printed == first)}) | {"peak_mb": 0}

    return attempts


IALS = {**common.IALS, "dim": common.DIM}
QUICK_BPR = {"sampling": "user", "negatives": 2, "l2": 0.007, "batch_size": 16384}
common.serve(
    {
        "nacf-epoch": epoch("nacf", sampling="edge"),
        "ngcf-epoch": epoch("ngcf", sampling="edge"),
        "bprmf-epoch": epoch("bprmf", sampling="edge"),
        "neumf-epoch": epoch("neumf"),
        "nacf-command": command("run nacf ml1m"),
        "nacf-tune": tune("nacf", "ml1m", 50),
        "nacf-tune-ml100k": tune("nacf", "ml100k", 50),
        "nacf-default-ml100k": fits("nacf", dataset="ml100k"),
        "ials-tune": tune("ials", "ml1m", common.TRIALS),
        "rp3beta-tune": tune("rp3beta", "ml1m", common.TRIALS),
        "chebycf-gowalla": fits("chebycf", dataset="gowalla", preset="paper", with_test=True),
        "neumf-samples": neumf_samples,
        "list": start("list"),
        "show": start("show ucc-occf"),
        "data": start("data ml1m"),
        "compare": start("compare itemknn pop ml1m", before="run itemknn,pop ml1m --no-refit"),
        "first-run": just_installed(command("run nacf demo")),
        "second-run": just_installed(command("run nacf demo", calls=2)),
        "ease-command": command("run ease ml1m --no-refit"),
        "nacf-gowalla": fits("nacf", dataset="gowalla", preset="sparse"),
        "bprmf-goal": fits("bprmf", *({"epochs": n} for n in (4, 6, 8, 12)), **QUICK_BPR),
        "neumf-goal": fits(
            "neumf", *({"epochs": n} for n in (4, 6)), dataset="ml1m-ncf", protocol="loo99"
        ),
        "ials-goal": fits("ials", *(IALS | {"epochs": n} for n in range(2, IALS["epochs"] + 1))),
        "ease": fits("ease", l2=common.EASE_L2),
        "itemknn": fits("itemknn", neighbors=common.NEIGHBORS, shrink=0, weighting="none"),
        "rp3beta": fits("rp3beta", **common.RP3, neighbors=common.NEIGHBORS, normalize=False),
        "rank-full": ranking("ml1m", "full"),
        "rank-sampled": ranking("ml1m-ncf", "loo99"),
        "read": reading(cached=False),
        "read-cached": reading(cached=True),
        **{
            f"{name}-default-epoch": fits(name, epoch_only=True, epochs=1)
            for name in ("neumf", "dlfr", "ucc-occf", "widedeep", "deepicf")
        },
        **{f"sasrec-{name}": sasrec(name) for name in common.SASREC},
        **{
            f"sasrec-{name}-epoch": sasrec(name, epochs=1, schedule="constant", **settings)
            for name, settings in common.SASREC.items()
        },
        "attention-default-epoch": fits(
            "deepicf", epoch_only=True, epochs=1, attention=True, protocol="loo99"
        ),
    }
)
