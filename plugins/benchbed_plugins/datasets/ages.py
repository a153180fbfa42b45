"""MovieLens 1M's age bands, which every built-in dataset with ages uses."""

import numpy as np
from numpy.typing import ArrayLike

BANDS = (1, 18, 25, 35, 45, 50, 56)


def age_bands(ages: ArrayLike) -> np.ndarray:
    """Each age's band, named after its lowest age."""
    return np.array(BANDS)[np.digitize(np.asarray(ages), BANDS[1:])]
