"""BPR-MF (Rendle et al., 2009): NACF with no layers, and no biases."""

from benchbed.api import PairwiseModel, PairwiseParams, search
from benchbed_plugins import citations
from benchbed_plugins.models.nacf import PAPER_TRAINING


class Settings(PairwiseParams):
    dim: int = search(128, "Width of the embeddings.", choices=(16, 32, 64, 128, 256), ge=1)
    lr: float = search(0.02, "Adam's learning rate.", low=0.002, high=0.5, log=True, gt=0)


class BPRMF(PairwiseModel[Settings]):
    """Matrix factorisation, trained on the pairwise BPR loss."""

    revision = 1
    citation = citations.BPR
    presets = {"paper": PAPER_TRAINING}
    # With no graph to smooth the embeddings, the penalty has to.
    l2_scale = 40.0
