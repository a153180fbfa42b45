"""BPR-MF (Rendle et al., 2009): NACF with no layers, and no biases."""

from benchbed.api import PairwiseModel
from benchbed_plugins.models.nacf import PAPER_TRAINING


class BPRMF(PairwiseModel):
    """Matrix factorisation, trained on the pairwise BPR loss."""

    presets = {"paper": PAPER_TRAINING}
    # With no graph to smooth the embeddings, the penalty has to.
    l2_scale = 40.0
