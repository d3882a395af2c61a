"""Small random margins, and their slow, obvious count."""

import functools
import itertools

import numpy as np
from hypothesis import strategies as st

import crosstally as ct


def number_of_tables(margins):
    """The slow, obvious count: try every first row."""
    zeros = margins.structural_zeros
    allowed = np.ones(margins.shape, dtype=bool) if zeros is None else ~zeros
    rows = margins.rows.tolist()

    @functools.cache
    def ways(row, columns):
        if row == len(rows):
            return 1
        limits = np.minimum(columns, rows[row]) * allowed[row]
        lines = itertools.product(*(range(limit + 1) for limit in limits))
        return sum(
            ways(row + 1, tuple(left - cell for left, cell in zip(columns, line, strict=True)))
            for line in lines
            if sum(line) == rows[row]
        )

    return ways(0, tuple(margins.columns.tolist()))


@st.composite
def small_margins(draw, zeros=False):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = rng.integers(2, 6), rng.integers(2, 5)
    table = rng.poisson(rng.uniform(0.3, 2), shape)
    mask = rng.random(shape) < rng.uniform(0, 0.4) * zeros
    if rng.random() < 0.7:  # otherwise there may be no table at all
        table[mask] = 0
    return ct.Margins(table.sum(axis=1), table.sum(axis=0), structural_zeros=mask)


def uneven_margins(rng, zeros=False):
    """Margins that can be counted exactly, with sums that may span many orders of magnitude."""
    shape = rng.integers(2, 5), rng.integers(3, 7)
    spread = rng.uniform(0, 4)
    shares = np.outer(*(rng.lognormal(0, spread, size) for size in shape))
    mask = rng.random(shape) < 0.2 * zeros
    table = rng.poisson(shares / shares.sum() * 10 ** rng.uniform(2, 14.5)) * ~mask
    return ct.Table(table, structural_zeros=mask).margins
