"""A small Gaussian process over a study's trials, which tells where a better one may lie."""

import numpy as np

_GUESSES = 32
_USUAL_LENGTH, _USUAL_NOISE, _DOUBT = 0.3, 0.05, 0.8
_USUAL_VARIANCE, _ITS_WEIGHT = 0.36, 3
_LEVEL_VARIANCE = 4
_SOFTNESS = 3


def expected_gains(
    among: np.ndarray, to_new: np.ndarray, heights: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """How far each new point is expected to rise above zero, up to a common factor.

    `among` is trials × trials × axes and `to_new` is new points × trials × axes, of squared gaps.
    """
    trials, _, axes = among.shape
    # A few trials cannot pin down a length for each axis, so the likeliest of some guesses does.
    guesses = np.exp(_DOUBT * random.normal(size=(_GUESSES, axes + 1)))
    guesses[0] = 1
    weights, noises = (_USUAL_LENGTH * guesses[:, 1:]) ** -2, (_USUAL_NOISE * guesses[:, 0]) ** 2
    kernels = _matern(np.moveaxis(among @ weights.T, 2, 0)) + noises[:, None, None] * np.eye(trials)
    solved = np.linalg.solve(kernels, heights)
    variances = (_ITS_WEIGHT * _USUAL_VARIANCE + solved @ heights) / (_ITS_WEIGHT + trials)
    best = np.argmin(np.linalg.slogdet(kernels)[1] + (_ITS_WEIGHT + trials) * np.log(variances))

    cross = _matern(to_new @ weights[best])
    unexplained = 1 + _LEVEL_VARIANCE - (cross @ np.linalg.inv(kernels[best]) * cross).sum(1)
    spread = np.sqrt(variances[best] * np.maximum(unexplained, 1e-9))
    # A softplus has the shape of the expected improvement, and its tail does not underflow so soon.
    return np.asarray(spread * np.logaddexp(0, _SOFTNESS * (cross @ solved[best]) / spread))


def _matern(squared: np.ndarray) -> np.ndarray:
    distance = np.sqrt(5 * squared)
    return np.asarray((1 + distance + distance**2 / 3) * np.exp(-distance) + _LEVEL_VARIANCE)
