"""A model's state in the form that safetensors takes: dense, contiguous and unshared."""

from collections.abc import Mapping

import torch
from torch import Tensor

_SPARSE = ":sparse:"
_LAYOUTS = {"coo": torch.sparse_coo, "csr": torch.sparse_csr, "csc": torch.sparse_csc}


def flatten_state(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    flat: dict[str, Tensor] = {}
    storages = set()
    for name, tensor in state.items():
        for key, part in _dense_parts(name, tensor.detach().cpu()).items():
            part = part.contiguous()
            # Copying only what is shared spares a second item × item matrix.
            flat[key] = part.clone() if part.untyped_storage().data_ptr() in storages else part
            storages.add(part.untyped_storage().data_ptr())
    return flat


def unflatten_state(flat: Mapping[str, Tensor]) -> dict[str, Tensor]:
    state = {name: tensor for name, tensor in flat.items() if _SPARSE not in name}
    for stem in {key.rpartition(":")[0] for key in flat if _SPARSE in key}:
        name, _, layout = stem.rpartition(_SPARSE)
        indices, values, shape = (flat[f"{stem}:{part}"] for part in ("indices", "values", "shape"))
        entries = torch.sparse_coo_tensor(
            indices, values, shape.tolist(), device="cpu", check_invariants=True
        )
        state[name] = entries.coalesce().to_sparse(layout=_LAYOUTS[layout])
    return state


def _dense_parts(name: str, tensor: Tensor) -> dict[str, Tensor]:
    if tensor.layout == torch.strided:
        return {name: tensor}
    stem = name + _SPARSE + str(tensor.layout).rpartition("_")[2]
    entries = tensor.to_sparse(layout=torch.sparse_coo).coalesce()
    return {
        f"{stem}:indices": entries.indices(),
        f"{stem}:values": entries.values(),
        f"{stem}:shape": torch.tensor(tensor.shape, device="cpu"),
    }
