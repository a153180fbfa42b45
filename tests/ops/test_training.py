import pytest
import torch
from torch.testing import assert_close

from benchbed.ops.layers import dropout
from benchbed.ops.training import GradientParams, train


@pytest.mark.parametrize("schedule", ["constant", "linear"])
def test_the_loop_equals_torchs_adamw(schedule, both_forms):
    torch.manual_seed(0)
    batches, start = torch.randn(4, 8, 3), torch.randn(3, 5)
    params = GradientParams(lr=0.1, epochs=3, schedule=schedule, weight_decay=0.2, beta2=0.95)
    ours, plain = start.clone().requires_grad_(), start.clone().requires_grad_()
    losses = list(
        train([ours], lambda: batches, lambda x: (ours.T @ x.T - 1).square().mean(), 4, params)
    )
    optimizer = torch.optim.AdamW([plain], 0.1, betas=(0.9, 0.95), weight_decay=0.2)
    expected = []
    for step in range(12):
        optimizer.param_groups[0]["lr"] = 0.1 * (1 - step / 12 if schedule == "linear" else 1)
        optimizer.zero_grad()
        loss = (batches[step % 4] @ plain - 1).square().mean()
        loss.backward()
        optimizer.step()
        expected.append(loss.item())
    assert_close(ours, plain)
    assert losses == pytest.approx(torch.tensor(expected).view(3, 4).mean(1).tolist(), rel=1e-5)


def test_dropout_drops_its_rate_in_every_position_and_keeps_the_mean():
    torch.manual_seed(0)
    ones = torch.ones(50_000, 4)
    dropped = dropout(ones, 0.3, True)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.3] * 4, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
    assert dropout(ones, 0.3, False) is ones
