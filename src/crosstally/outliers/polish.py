"""Tukey's median polish: a row plus column fit that a few wild cells cannot move."""

import numpy as np

from crosstally.run import checkpoint
from crosstally.table import BoolArray, FloatArray, IntArray


def median_polish(values: FloatArray, used: BoolArray, sweeps: int) -> FloatArray:
    """The fit to the ``used`` cells, of which every line must have one.

    A polish depends on whether rows or columns go first, so this is the mean of both orders.
    """
    start = np.where(used, values, np.inf)  # cells not used sort last
    middles = _middles(used), _middles(used.T)
    fitted = np.zeros(values.shape)
    for first in 0, 1:
        residuals = start.copy()
        sides = residuals, residuals.T
        effects = [np.zeros(size) for size in values.shape]
        for turn in range(first, first + 2 * sweeps):
            checkpoint()
            side = turn % 2
            ordered = sides[side].copy()
            ordered.sort()
            low, high = ordered.take(middles[side])
            medians = (low + high) * 0.5
            np.subtract(sides[side], medians[:, None], out=sides[side])
            effects[side] += medians
        fitted += effects[0][:, None] + effects[1]
    return fitted / 2


def _middles(used: BoolArray) -> IntArray:
    """The flat positions of the two middle values of each sorted row."""
    sizes = used.sum(axis=1)
    starts = np.arange(0, used.size, used.shape[1])
    return np.array([starts + (sizes - 1) // 2, starts + sizes // 2])
