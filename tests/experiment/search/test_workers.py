import json
import os
import pickle
import signal
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest
import torch

import benchbed
from benchbed.api import Model, Params, search
from benchbed.errors import UserError
from benchbed.experiment.search.plan import make_plan
from benchbed.experiment.search.pools import local, worker
from benchbed.experiment.search.pools.packing import Packer
from benchbed.experiment.search.tasks import Trial, without_test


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
    assert {(fit["threads"], fit["numba"]) for fit in fits} == {(1, 1)}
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
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_search_leaves_no_worker_and_fails_no_trial(lab, stop):
    arguments = lab.arguments("Bowl", "--workers", 2, "--set", "pause=3600")
    process = lab.launch("-m", "benchbed", *arguments, stderr=subprocess.PIPE, process_group=0)
    lab.wait_until(lambda: len(lab.fits()) == 2)
    workers = [psutil.Process(fit["pid"]) for fit in lab.fits()]
    assert workers[0] != workers[1]
    os.killpg(process.pid, stop)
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
    [("auto", [0, 1, 0]), ("cuda", [0, 1, 0]), ("cuda:1", [1, 1, 1])],
)
def test_workers_are_spread_over_the_gpus(monkeypatch, device, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert local.spread(device, 3) == [f"cuda:{index}" for index in expected]


def first_trial(lab, model):
    ((entrant,),) = make_plan(model, lab.data, "full", None, None, {}).stages
    return Trial(without_test(entrant.bench), entrant.defaults, entrant.metric, {})


def test_a_worker_is_sent_no_test_data_with_a_trial(lab):
    order, (parcel,) = Packer().pack(first_trial(lab, "pop"))
    split = pickle.loads(parcel.content).split
    held = sum(fold.known.matrix + fold.targets for fold in (split.valid, split.test))
    assert held.nnz == pytest.approx(0.8 * len(lab.table), rel=0.03)
    assert len(order.task) < len(parcel.content) / 5


def test_a_file_edited_during_the_search_does_not_reach_the_workers(lab, tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(lab.toys.read_text())
    trial = first_trial(lab, f"{path}:Bowl")
    path.write_text("raise SystemExit('edited')")
    order, _ = Packer().pack(trial)
    assert order.files == {} and b"fault" in order.task


def test_a_worker_with_other_code_is_refused(lab):
    trial = first_trial(lab, "pop")
    combination = trial.recipe.combination
    other = replace(
        combination.model, origin=combination.model.origin.model_copy(update={"hash": "0"})
    )
    recipe = replace(trial.recipe, combination=replace(combination, model=other))
    order, (parcel,) = Packer().pack(replace(trial, recipe=recipe))
    with pytest.raises(UserError, match="other code for pop"):
        worker.work(order, {parcel.key: parcel.content}, "cpu", 1)
