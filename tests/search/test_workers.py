import json
import os
import pickle
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import psutil
import pytest
import torch

import benchbed
from benchbed.api import Model, Params, search
from benchbed.errors import BenchbedError, UserError
from benchbed.experiment.plan import make_plan
from benchbed.results.rows import choose_rows
from benchbed.results.store import load_records
from benchbed.search import executors, worker
from benchbed.search.pruning import Bar
from benchbed.search.tasks import Scored, Trial
from benchbed.search.worker import Packer

BUSY = "CUDA error: CUDA-capable device(s) is/are busy or unavailable"


class Settings(Params):
    power: float = search(1.0, low=-1.0, high=1.0)


class Damped(Model[Settings]):
    """A worker cannot import this file, as it cannot import a notebook."""

    def fit(self, data):
        self.weights = (torch.as_tensor(data.matrix.sum(axis=0)) + 1) ** self.params.power

    def score(self, users):
        return self.weights.expand(len(users), -1)


def test_two_workers_prune_share_the_cores_and_take_files_and_classes(lab, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    ports = []

    def look(record):
        children = psutil.Process().children()
        ports.extend(port for child in children for port in child.net_connections("inet"))

    options = {"protocol": "full", "device": "cpu", "out": lab.out, "on_record": look}
    pins = {"Epochal.log": str(lab.log)}
    models = [lab.toy("Epochal"), Damped]
    records = benchbed.tune(models, lab.data, trials=14, workers=2, settings=pins, **options)
    fits = lab.fits()
    assert [record.search.trials for record in records] == [14, 14] and len(fits) == 14 + 1
    assert None in records[0].search.scores and ports == []
    pids = {fit["pid"] for fit in fits}
    assert os.getpid() not in pids and not any(map(psutil.pid_exists, pids))
    assert {(*fit["threads"], fit["numba"]) for fit in fits} == {(1, 1)}
    # One build on each worker for the trials, and one for the refit.
    assert len({fit["build"] for fit in fits}) == len(pids) + 1
    (inline,) = benchbed.run(Damped, lab.data, settings=records[1].params, device="cpu", out="run")
    assert inline.test == records[1].test


@pytest.mark.slow
def test_a_trial_that_kills_its_worker_fails_alone(lab):
    arguments = lab.arguments("Fatal", "--trials", 3, "--workers", 1, "--json")
    process = lab.launch("-m", "benchbed", *arguments, stdout=subprocess.PIPE)
    assert json.loads(process.communicate()[0])["search"]["trials"] == 3
    assert process.returncode == 0
    assert [state for _, state, _ in lab.history()] == ["FAIL", "COMPLETE", "COMPLETE"]
    assert "worker died" in lab.trials()[0].user_attrs["error"]
    assert [fit["x"] for fit in lab.fits()].count(0) == 2


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="It signals a process group, as a terminal does.")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_stopping_the_search_leaves_no_worker_and_fails_no_trial(lab, stop):
    arguments = lab.arguments("Bowl", "--workers", 2, "--set", "pause=3600")
    # A suite that a shell runs in the background would hand down an ignored Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = lab.launch("-m", "benchbed", *arguments, stderr=subprocess.PIPE, process_group=0)
    signal.signal(signal.SIGINT, before)
    lab.wait_until(lambda: len(lab.fits()) == 2)
    workers = [psutil.Process(fit["pid"]) for fit in lab.fits()]
    assert workers[0] != workers[1]
    # A terminal's Ctrl-C reaches the whole group, and a kill only the command.
    (os.killpg if stop == "SIGINT" else os.kill)(process.pid, signal.Signals[stop])
    # The workers hold the same stderr, so it closes only when they have ended too.
    assert "Traceback" not in process.communicate(timeout=180)[1]
    assert process.returncode in (130, -signal.SIGKILL)
    assert [state for _, state, _ in lab.history()] == ["RUNNING"] * 2


@pytest.mark.slow
def test_a_script_needs_no_main_guard(lab, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"{lab.toys.read_text().replace('@cache', '')}\nimport benchbed\n"
        f"print(len(benchbed.tune(Bowl, {str(lab.data)!r}, trials=2, workers=1, device='cpu')))"
    )
    assert subprocess.run([sys.executable, script], capture_output=True).stdout.strip() == b"1"


@pytest.mark.parametrize(
    ("device", "expected"),
    [("auto", [0, 2, 0, 2]), ("cuda", [0, 1, 2, 0]), ("cuda:1", [1, 1, 1, 1])],
)
def test_workers_are_spread_over_the_gpus_that_work(monkeypatch, device, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    for module in ("benchbed.ops.device", executors.__name__):
        monkeypatch.setattr(f"{module}.works", lambda gpu: gpu.index != 1)
    assert executors.spread(device, 4) == [f"cuda:{index}" for index in expected]


def first_trial(lab, model):
    (run,) = make_plan("tune", model, lab.data).runs
    return Trial(replace(run, benchmark=run.benchmark.without_test), Bar())


def test_a_worker_is_sent_no_test_data_with_a_trial(lab):
    order, parcels = Packer().pack(first_trial(lab, "pop"))
    (parcel,) = parcels.values()
    split = pickle.loads(parcel).split
    held = sum(fold.known.matrix + fold.targets for fold in (split.valid, split.test))
    assert held.nnz == pytest.approx(0.8 * len(lab.table), rel=0.03)
    assert len(order.task) < len(parcel) / 5


MINE = """
from benchbed.api import Model
from {0}_early import SIGN

class Mine(Model):
    def fit(self, data):
        from {0}_late import counts

        self.scores = SIGN * counts(data)

    def score(self, users):
        return self.scores.expand(len(users), -1)
"""
LATE = "import torch\ndef counts(data): return torch.as_tensor(data.matrix.sum(axis=0)).float()"


def test_a_worker_runs_the_hashed_code_though_its_files_have_changed(lab, tmp_path, monkeypatch):
    for name in ("loose", "imported"):
        (tmp_path / f"{name}.py").write_text(MINE.format(name))
        (tmp_path / f"{name}_early.py").write_text("SIGN = 1")
        (tmp_path / f"{name}_late.py").write_text(LATE)
    monkeypatch.syspath_prepend(tmp_path)
    models = f"{tmp_path}/loose.py:Mine", import_module("imported").Mine
    trials = [first_trial(lab, model) for model in models]
    expected = first_trial(lab, "pop")(torch.device("cpu")).score

    def spoil(name):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('edited')")
        (tmp_path / f"{name}_early.py").write_text("SIGN = -1")
        (tmp_path / f"{name}_late.py").unlink()

    with closing(executors.Local("cpu", 1)) as executor:
        spoil("loose")
        executor.submit(trials[1])
        spoil("imported")
        for trial in (None, *trials):
            if trial:
                executor.submit(trial)
            while not (ended := executor.collect()):
                pass
            ((_, result),) = ended
            assert isinstance(result, Scored) and result.score == expected, result


NOTEBOOK = """
from benchbed.api import Model
lazy import cell_late
lazy from cell_early import SIGN

class Notes:
    gain: float
    note: OnlyForTypeCheckers

class Mine[T](Model):
    def fit(self, data: OnlyForTypeCheckers):
        assert list(Notes.__annotations__) == ["gain", "note"]
        self.scores = SIGN * cell_late.counts(data)

    def score(self, users):
        return self.scores.expand(len(users), -1)
"""


@pytest.mark.slow
def test_a_worker_takes_a_notebooks_lazy_imports_and_deferred_annotations(lab, monkeypatch):
    Path("cell_early.py").write_text("SIGN = 1")
    Path("cell_late.py").write_text(LATE)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setitem(sys.modules, "cell", cell := ModuleType("cell"))
    exec(NOTEBOOK, vars(cell))
    with closing(executors.Local("cpu", 1)) as executor:
        executor.submit(first_trial(lab, cell.Mine))
        while not (ended := executor.collect()):
            pass
    ((_, result),) = ended
    assert result.score == first_trial(lab, "pop")(torch.device("cpu")).score


def test_an_imported_module_that_was_edited_before_it_is_sent_is_refused(lab, monkeypatch):
    Path("edited.py").write_text(MINE.format("edited"))
    Path("edited_early.py").write_text("SIGN = 1")
    monkeypatch.syspath_prepend(Path.cwd())
    trial = first_trial(lab, import_module("edited").Mine)
    Path("edited_early.py").write_text("SIGN = -1")
    with pytest.raises(UserError, match="Mine was edited"):
        Packer().pack(trial)


def test_a_worker_with_other_code_is_refused(lab, monkeypatch):
    monkeypatch.setattr(worker, "_limit_threads", lambda threads: None)
    trial = first_trial(lab, "pop")
    model = trial.run.recipe.model
    other = replace(model, origin=model.origin.model_copy(update={"hash": "0"}))
    run = replace(trial.run, recipe=replace(trial.run.recipe, model=other))
    order, parcels = Packer().pack(replace(trial, run=run))
    with pytest.raises(UserError, match="other code for pop"):
        worker.work(order, parcels, "cpu", 1)


def states(lab):
    return [state for _, state, _ in lab.history()]


@pytest.mark.parametrize(
    "settings",
    [
        {"fits": (1,)},
        pytest.param({"fits": (1, 2), "error": BUSY}, marks=pytest.mark.slow),
        pytest.param({"fits": (3,)}, marks=pytest.mark.slow, id="in the winner's test"),
    ],
)
def test_a_device_error_changes_no_result(lab, tmp_path, settings):
    (record,) = lab.tune("Card", settings=settings, trials=3)
    assert len({fit["pid"] for fit in lab.fits()}) == 1 + len(settings["fits"])
    (calm,) = lab.tune("Bowl", trials=3, out=tmp_path / "calm")
    assert lab.history() == lab.history(tmp_path / "calm") and record.test == calm.test


@pytest.mark.slow
def test_a_trial_that_crashes_a_working_device_fails_alone(lab):
    lab.tune("Card", settings={"defaults_crash": True}, trials=3)
    assert states(lab) == ["FAIL", "COMPLETE", "COMPLETE"]
    assert "illegal memory access" in lab.trials()[0].user_attrs["error"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fits": (1, 2, 3), "error": BUSY}, "counts against no trial"),
        ({"fits": (1, 2, 3, 4)}, "the device keeps crashing"),
    ],
)
def test_a_device_that_stays_broken_stops_the_search_and_fails_no_trial(
    lab, monkeypatch, settings, message
):
    monkeypatch.setattr(executors, "_REST_SECONDS", (0.1,))
    with pytest.raises(BenchbedError, match=message):
        lab.tune("Card", settings=settings, trials=3)
    assert states(lab) == ["COMPLETE", "RUNNING"]
    lab.tune("Card", settings=settings, trials=3, workers=1)
    assert states(lab) == ["COMPLETE"] * 3


def test_a_failed_search_quotes_the_plugin_and_keeps_its_traceback(lab):
    with pytest.raises(BenchbedError, match=r"toys.py, line \d+.*\n +raise ValueError") as raised:
        lab.tune("Broken", trials=2)
    assert 'toys.py", line' in str(raised.value.__cause__)


@pytest.mark.parametrize(
    ("option", "most"), [("trials", 100_000), ("seeds", 1000), ("workers", 256)]
)
def test_a_count_is_refused_past_its_limit(lab, option, most):
    assert lab.tune("Bowl", dry_run=True, **{option: most}) == []
    for count in (0, most + 1):
        with pytest.raises(UserError, match=f"--{option} must be .* at most {most:,}"):
            lab.tune("Bowl", **{option: count})


def test_a_search_is_the_latest_again_once_an_edit_is_undone(lab):
    Path("undone.py").write_text(MINE.format("undone"))
    Path("undone_late.py").write_text(LATE)
    winners = []
    for sign in (1, -1, 1, 1):
        Path("undone_early.py").write_text(f"SIGN = {sign}")
        winners += benchbed.tune("undone.py", lab.data, protocol="full", device="cpu", out=lab.out)
    first, edited, again, resumed = winners
    assert first.test == again.test != edited.test
    assert first.id != again.id == resumed.id
    (row,) = choose_rows(lab.out, load_records(lab.out))
    assert row.first.test == first.test and not row.earlier
