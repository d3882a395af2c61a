"""Exact uniform tables with small totals, by going backwards through a dynamic programme."""

import functools
import math
from collections.abc import Callable

import numpy as np

from crosstally.lattice import partitions, two_rows
from crosstally.run import Run
from crosstally.sampling.base import Sampler, with_empty_lines
from crosstally.sampling.bounds import has_proof
from crosstally.streams import Streams, new_streams
from crosstally.table import IntArray, Margins

Walk = Callable[[Streams, int], IntArray]


class BackwardPlan:
    """The costs of the programme along the better side, known before any of it is run."""

    def __init__(self, margins: Margins) -> None:
        self.margins = margins
        sides = margins.occupied(), margins.occupied().transposed()
        cells = math.prod(margins.shape)
        self._two_rows = has_proof(margins)
        if self._two_rows:
            self.turned = len(sides[0].rows) != 2
            self.setup_seconds = two_rows.prefix_seconds(sides[self.turned])
            self.table_seconds = 4e-8 * cells
        else:
            works = [partitions.sweep_work(side) for side in sides]
            self.turned = works[1].seconds < works[0].seconds
            work = works[self.turned]
            self.setup_seconds = work.seconds
            moves = min(margins.total, 2 * cells)
            self.table_seconds = (moves * (60 + 5 * work.lookups) + 2 * cells) * 1e-9
        self._side = sides[self.turned]

    def fits_floats(self) -> bool:
        return self._two_rows or partitions.weights_fit(self._side)

    def sweep(self, run: Run) -> Walk:
        if self._two_rows:
            return functools.partial(
                two_rows.walk_back, two_rows.prefix_sums(self._side, run.check)
            )
        lattice = partitions.build_lattice(self._side)
        weights = partitions.sweep_weights(self._side, lattice, run.check)
        return functools.partial(partitions.walk_back, lattice, weights)


class BackwardWalk(Sampler):
    method = "dynamic-programming"

    def __init__(self, plan: BackwardPlan, run: Run) -> None:
        self.margins, self.table_seconds = plan.margins, plan.table_seconds
        self._turned, self._walk = plan.turned, plan.sweep(run)

    def draw(self, size: int, seed: np.random.SeedSequence) -> IntArray:
        tables = self._walk(new_streams(seed), size)
        tables = np.ascontiguousarray(tables.swapaxes(1, 2)) if self._turned else tables
        return with_empty_lines(tables, self.margins)
