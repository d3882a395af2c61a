"""Exact draws from the law of a table under independence, given its margins."""

import numpy as np

from crosstally.table import IntArray, Margins


def draw_hypergeometric(margins: Margins, size: int, seed: np.random.SeedSequence) -> IntArray:
    """One batch of tables, of shape (size, m, n). Structural zeros are not looked at."""
    rng = np.random.default_rng(seed)
    tables = np.zeros((size, *margins.shape), dtype=np.int64)
    columns = np.tile(margins.columns, (size, 1))
    for i, row in enumerate(margins.rows):
        left, rest = np.full(size, row), columns.sum(axis=1)
        for j in range(len(margins.columns)):
            rest = rest - columns[:, j]
            tables[:, i, j] = rng.hypergeometric(columns[:, j], rest, left)
            left = left - tables[:, i, j]
        columns -= tables[:, i]
    return tables


def table_seconds(margins: Margins) -> float:
    """The estimated cost of one draw on one core."""
    return 6e-9 * len(margins.rows) * len(margins.columns)


def batch_size(margins: Margins) -> int:
    """How many tables to ask for at a time: a few milliseconds and megabytes of them."""
    return max(1, 2**18 // (len(margins.rows) * len(margins.columns)))
