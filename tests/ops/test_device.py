import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchbed import registry
from benchbed.errors import TooLarge
from benchbed.evaluation.ranking import top_unseen
from benchbed.evaluation.scorer import scoring
from benchbed.experiment.settings_types import settings_type
from benchbed.ops import device
from tests.builders import CPU, fitted, random_corpus, train_set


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
@pytest.mark.parametrize(
    "entry", [entry for _, entry in registry.survey("model")], ids=lambda e: e.name
)
def test_ranking_many_users_makes_no_tensor_much_beyond_a_block(entry, monkeypatch):
    block, sizes = 40_000, []
    monkeypatch.setattr(device, "_CPU_BLOCK_CELLS", block)
    data = train_set(random_corpus(1500, 40, 0.08))
    small = {"epochs": 1, "dim": 4, "neighbors": 5}
    model = fitted(
        entry.name,
        data,
        **{k: v for k, v in small.items() if k in settings_type(entry).model_fields},
    )

    class Sizes(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            sizes.append(result.numel() if torch.is_tensor(result) else 0)
            return result

    with scoring(model, entry.name, 40) as scorer, Sizes():
        top_unseen(scorer, data, torch.arange(1500).numpy(), 10)
    assert max(sizes) <= 2 * block
