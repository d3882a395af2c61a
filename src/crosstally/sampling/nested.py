"""The heat bath for very uneven margins, with extra turns for the blocks of the largest lines.

A block can shift no more than its smaller cells hold, so large cells move only in the few blocks
where they meet. Those are found at once in the sub-tables of the largest lines.
"""

import itertools

import numpy as np

from crosstally.sampling.chains import Chain
from crosstally.sampling.heat_bath import HeatBath, walk_blocks
from crosstally.streams import Streams
from crosstally.table import IntArray, Margins

_SIZE_RATIO = 6
_VISITS = 10  # the steps for each cell of a sub-table before the next has its turn
_TURN_STEPS = 2000  # changing turns costs as much as this many steps


def nested_lines(sums: IntArray) -> list[IntArray]:
    """All the lines, then ever fewer of the largest: each set is at most half of the last."""
    order = np.argsort(-sums, kind="stable")
    sets = [order]
    while len(sets[-1]) >= 4:
        size = len(sets[-1])
        larger = np.count_nonzero(sums >= _SIZE_RATIO * sums[order[size * 3 // 4]])
        if larger < 2:
            break
        sets.append(order[: min(int(larger), size // 2)])
    return sets


class NestedHeatBath(Chain):
    """Takes the plain heat bath through each sub-table in turn. None of them changes the law."""

    method = "heat-bath"

    def __init__(self, margins: Margins) -> None:
        occupied = margins.occupied()
        self.margins, self.shape = margins, occupied.shape
        self.step_seconds = 1.5 * HeatBath(margins).step_seconds
        self.parts = list(itertools.product(*map(nested_lines, (occupied.rows, occupied.columns))))
        turns = [_VISITS * len(rows) * len(columns) + _TURN_STEPS for rows, columns in self.parts]
        self._round, self._shares = sum(turns), np.array(turns) / sum(turns)

    def first_spacing(self) -> float:
        return self._round / 2

    def _advance(self, path: IntArray, steps: int, streams: Streams) -> None:
        rounds = -(-steps // self._round)
        turns = np.ceil(self._shares * steps / max(rounds, 1)).astype(np.int64).tolist()
        for record, cells in enumerate(path):
            cells[:] = path[max(record - 1, 0)]
            tables = cells.reshape(-1, *self.shape)
            for (rows, columns), turn in list(zip(self.parts, turns, strict=True)) * rounds:
                part = np.ascontiguousarray(tables[:, rows[:, None], columns])
                walk_blocks(part.reshape(1, -1), part.shape[1:], turn, False, streams)
                tables[:, rows[:, None], columns] = part
