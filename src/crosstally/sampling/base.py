"""What every sampler offers, and the samplers that only wrap something simpler."""

from abc import ABC, abstractmethod

import numpy as np

from crosstally.results import Guarantee
from crosstally.sampling.hypergeometric import batch_size, draw_hypergeometric, table_seconds
from crosstally.table import IntArray, Margins

_BATCH_CELLS = 2**18
_BATCH_SECONDS = 0.02


class Sampler(ABC):
    """A recipe for tables with some margins. It can be pickled, and drawing does not change it."""

    margins: Margins
    method: str
    table_seconds: float  # the estimated cost of one table on one core
    guarantee: Guarantee = "exact"
    independent = True  # False where the draws within a batch are correlated

    @abstractmethod
    def draw(self, size: int, seed: np.random.SeedSequence) -> IntArray:
        """One batch, of shape (size, m, n)."""

    def draw_into(self, tables: IntArray, seed: np.random.SeedSequence) -> None:
        """The same batch, written to a contiguous array."""
        tables[...] = self.draw(len(tables), seed)

    @property
    def batch(self) -> int:
        """How many tables to ask for at a time: a few milliseconds and megabytes of them."""
        height, width = self.margins.shape
        return max(
            1, int(min(_BATCH_CELLS / (height * width), _BATCH_SECONDS / self.table_seconds))
        )


class Hypergeometric(Sampler):
    """The law under independence, for margins without structural zeros."""

    method = "sequential"

    def __init__(self, margins: Margins) -> None:
        self.margins = margins
        self.table_seconds = table_seconds(margins)

    def draw(self, size: int, seed: np.random.SeedSequence) -> IntArray:
        return draw_hypergeometric(self.margins, size, seed)

    def draw_into(self, tables: IntArray, seed: np.random.SeedSequence) -> None:
        draw_hypergeometric(self.margins, len(tables), seed, tables)

    @property
    def batch(self) -> int:
        return batch_size(self.margins)


class OnlyTable(Sampler):
    """For margins that one table alone has."""

    method = "only-table"

    def __init__(self, margins: Margins, table: IntArray) -> None:
        self.margins = margins
        self.table_seconds = 1e-9 * table.size
        self._table = table

    def draw(self, size: int, seed: np.random.SeedSequence) -> IntArray:
        return np.tile(self._table, (size, 1, 1))


def with_empty_lines(tables: IntArray, margins: Margins) -> IntArray:
    """Tables of ``margins.occupied()``, with the empty lines of ``margins`` put back."""
    if tables.shape[-2:] == margins.shape:
        return tables
    whole = np.zeros((*tables.shape[:-2], *margins.shape), dtype=np.int64)
    if margins.total:
        whole[..., np.flatnonzero(margins.rows)[:, None], np.flatnonzero(margins.columns)] = tables
    return whole


def without_empty_lines(table: IntArray, margins: Margins) -> IntArray:
    if margins.total == 0:
        return np.zeros((1, 1), dtype=np.int64)
    return np.ascontiguousarray(table[np.ix_(margins.rows > 0, margins.columns > 0)])
