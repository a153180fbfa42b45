"""BPR-MF (Rendle et al., 2009): NACF with no layers, and no biases."""

from benchbed.api import PairwiseModel, PairwiseParams, search
from benchbed_plugins.models.nacf import PAPER_TRAINING


class Settings(PairwiseParams):
    l2: float = search(5e-3, "Penalty on a batch's embeddings.", low=1e-6, high=0.1, log=True, ge=0)


class BPRMF(PairwiseModel[Settings]):
    """Matrix factorisation, trained on the pairwise BPR loss."""

    presets = {"paper": PAPER_TRAINING}
