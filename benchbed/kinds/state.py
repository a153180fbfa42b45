"""Finding the tensors that a fitted model holds, and putting them back."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_ARRAY = ":numpy"


def collect(model: nn.Module) -> dict[str, Tensor]:
    """Named views of a model's tensors. Copy them before training goes on."""
    found = dict(model.state_dict())
    for prefix, module in model.named_modules():
        for name, value in vars(module).items():
            if not name.startswith("_"):
                found.update(_tensors(f"{prefix}.{name}".lstrip("."), value))
    return found


def _tensors(name: str, value: Any) -> Iterator[tuple[str, Tensor]]:
    if isinstance(value, Tensor):
        yield name, value.detach()
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield name + _ARRAY, torch.from_numpy(value.copy())
    elif isinstance(value, list | tuple | dict):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(part, Tensor):
                yield f"{name}/{key}", part.detach()


def restore(model: nn.Module, tensors: Mapping[str, Tensor], device: torch.device) -> None:
    """Undo `collect`. Layers, lists and dicts must exist already; plain attributes need not."""
    registered = model.state_dict()
    model.load_state_dict({name: tensors[name] for name in registered})
    for key, tensor in tensors.items():
        if key in registered:
            continue
        attribute, inside, member = key.removesuffix(_ARRAY).partition("/")
        path, _, name = attribute.rpartition(".")
        module = model.get_submodule(path)
        # A tensor that the model keeps on the CPU on purpose stays there.
        old = getattr(module, name, None)
        home = old.device if isinstance(old, Tensor) else device
        value: Any = tensor.cpu().numpy() if key.endswith(_ARRAY) else tensor.to(home)
        if inside:
            value = _with_member(getattr(module, name), member, value)
        setattr(module, name, value)


def _with_member(container: Any, member: str, value: Tensor) -> Any:
    if isinstance(container, dict):
        return {key: value if str(key) == member else old for key, old in container.items()}
    members = [value if str(index) == member else old for index, old in enumerate(container)]
    return members if isinstance(container, list) else tuple(members)
