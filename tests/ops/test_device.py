import os
import subprocess
import sys
from weakref import WeakSet

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchbed import registry
from benchbed.errors import TooLarge
from benchbed.evaluation.ranking import top_unseen
from benchbed.evaluation.scorer import scoring
from benchbed.experiment.settings import settings_type
from benchbed.ops import device
from tests.builders import CPU, fitted, random_corpus, train_set

MODELS = dict(registry.survey("model"))


class Memory(TorchDispatchMode):
    """Follows the bytes of the tensors made: the most at once, and the largest one's numbers."""

    def __init__(self):
        super().__init__()
        self.alive, self.peak, self.largest = WeakSet(), 0, 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        for tensor in filter(torch.is_tensor, result if isinstance(result, tuple) else [result]):
            self.alive.add(tensor.untyped_storage())
            self.largest = max(self.largest, tensor.numel())
        self.peak = max(self.peak, sum(storage.nbytes() for storage in self.alive))
        return result


def small_fit(name, data):
    small = {"epochs": 1, "dim": 4, "neighbors": 5} | ({"hidden": 8} if name == "multvae" else {})
    known = settings_type(MODELS[name]).model_fields
    return fitted(name, data, **{key: small[key] for key in small.keys() & known})


def rank(model, data, users):
    with scoring(model, "model", data.n_items) as scorer:
        top_unseen(scorer, data, torch.arange(users).numpy(), 10)


def test_a_containers_limit_counts(tmp_path, monkeypatch):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/memory.max").write_text("1000000\n")
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "own").write_text("0::/job/step\n")
    device.require_memory(2e6, CPU, "It")
    monkeypatch.setattr(device, "_CGROUPS", tmp_path)
    monkeypatch.setattr(device, "_OWN_CGROUP", tmp_path / "own")
    with pytest.raises(TooLarge):
        device.require_memory(2e6, CPU, "It")


@pytest.mark.usefixtures("both_forms")
@pytest.mark.parametrize("name", MODELS)
def test_ranking_many_users_makes_no_tensor_much_beyond_a_block(name, monkeypatch):
    monkeypatch.setattr(device, "_CPU_BLOCK_CELLS", 40_000)
    data = train_set(random_corpus(1500, 40, 0.08))
    model = small_fit(name, data)
    with Memory() as memory:
        rank(model, data, 1500)
    assert memory.largest <= 2 * 40_000


@pytest.mark.parametrize("name", [name for name in MODELS if name != "ease"])
def test_memory_follows_the_pairs_on_wide_sparse_data(name):
    data = train_set(random_corpus(600, 6000, 0.0001))
    with Memory() as memory:
        rank(small_fit(name, data), data, 10)
    assert memory.peak < data.n_items**2


def test_the_estimate_for_ease_holds_in_the_form_that_a_gpu_takes(monkeypatch):
    asked = []
    monkeypatch.setattr(device, "has_kernels", lambda tensor: False)
    monkeypatch.setattr(device, "_CPU_BLOCK_CELLS", 10_000)
    monkeypatch.setattr("benchbed.ops.linalg._PIVOT_ROWS", 32)
    monkeypatch.setattr("benchbed.ops.linalg._MIRROR_BLOCK", 8)
    monkeypatch.setattr("benchbed.data.trainset._LARGEST_SHARED_GRAM", 0)
    monkeypatch.setattr(
        "benchbed.data.trainset.require_memory", lambda *size: asked.append(size[0])
    )
    data = train_set(random_corpus(700, 1000, 0.002))
    with Memory() as memory:
        fitted("ease", data)
    assert 4 * 1000**2 < memory.peak <= asked[0] < 1.2 * 4 * 1000**2


def test_pair_scores_are_gathered_in_blocks_in_the_form_that_a_gpu_takes(monkeypatch):
    monkeypatch.setattr(device, "has_kernels", lambda tensor: False)
    monkeypatch.setattr(device, "_CPU_BLOCK_CELLS", 10_000)
    data = train_set(random_corpus(200, 100, 0.5))
    with Memory() as memory:
        fitted("bprmf", data, epochs=1, dim=256, batch_size=data.n_pairs)
    assert memory.peak < 4 * 256 * data.n_pairs


@pytest.mark.parametrize(
    ("broken", "chosen"), [((), "cuda:0"), ((0,), "cuda:1"), ((0, 1), "cpu")], ids=str
)
def test_auto_passes_over_a_card_that_torch_cannot_use(broken, chosen, monkeypatch, capsys):
    def ones(size, device):
        if device.index in broken:
            raise RuntimeError("CUDA error: no kernel image is available\nFor debugging...")
        return torch.zeros(size)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(device, "works", device.works.__wrapped__)
    assert str(device.choose_device("auto")) == chosen
    assert " ".join(capsys.readouterr().err.split()).count("no kernel image") == len(broken)


def test_auto_takes_an_apple_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))
    monkeypatch.setattr(device, "works", device.works.__wrapped__)
    assert device.choose_device("auto").type == "mps"


def test_kernels_compile_with_no_folder_for_a_cache_and_the_time_is_counted():
    # numba's locator for zip files finds no folder for ordinary ones, as on a read-only system.
    program = """
import sys, torch
from benchbed.ops.device import compiling_seconds
from benchbed.ops.pairs import batch_penalty
assert compiling_seconds() == 0 and "numba" not in sys.modules
totals = []
for dtype in (torch.float32, torch.float32, torch.float64):
    assert batch_penalty(torch.ones(3, 2, dtype=dtype), torch.arange(3), 3) == 3
    totals.append(compiling_seconds())
assert 0 < totals[0] == totals[1] < totals[2], totals
"""
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "ZipCacheLocator"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
