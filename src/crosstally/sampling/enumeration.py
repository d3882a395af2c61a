"""Listing every table with given margins."""

import math
from collections.abc import Iterator

import numpy as np

from crosstally.jit import kernel
from crosstally.lattice.blocks import split
from crosstally.lattice.entropy import log_barvinok_hartigan
from crosstally.lattice.formulas import log_count_estimate, log_upper_bound
from crosstally.run import checkpoint
from crosstally.sampling.base import with_empty_lines
from crosstally.sampling.feasible import positive_cells, some_table
from crosstally.table import BoolArray, IntArray, Margins, MarginsLike, as_margins

_BATCH_CELLS = 2**16
_CALL_MOVES = 2_000_000


def all_tables(margins: MarginsLike) -> Iterator[IntArray]:
    """Iterate over every table with these margins, in lexicographic order and in flat memory.

    ``margins`` is a ``Margins`` or a table. Structural zeros are respected, and margins that no
    table has raise ``InputError``. There may be very many tables: ``count`` tells how many.

    >>> [table.tolist() for table in all_tables(Margins([2, 1], [1, 2]))]
    [[[0, 2], [1, 0]], [[1, 1], [0, 1]]]
    """
    margins = as_margins(margins)
    some_table(margins)
    return (table for batch in table_batches(margins) for table in batch)


def has_more_tables(margins: Margins, limit: float) -> bool:
    """Whether there seem to be more than ``limit`` tables, by a quick estimate."""
    if log_upper_bound(margins.rows, margins.columns) <= math.log(limit):
        return False
    margins = margins.occupied()
    if margins.structural_zeros is not None:
        return sum(map(log_barvinok_hartigan, split(margins) or [])) > math.log(limit)
    # The lines of the shorter side, but for the last, can each put a count in a line of its own.
    if math.lgamma(min(margins.shape)) > math.log(limit):
        return True
    return log_count_estimate(margins.rows, margins.columns) > math.log(limit)


def table_batches(margins: Margins, part: int = 0, parts: int = 1) -> Iterator[IntArray]:
    """The tables whose first occupied cell leaves the remainder ``part``, in batches."""
    occupied = margins.occupied()
    allowed = positive_cells(occupied)
    sums = occupied.rows[:, None] * allowed
    below = sums[::-1].cumsum(axis=0)[::-1] - sums
    table, highest = np.zeros((2, *allowed.shape), dtype=np.int64)
    state = allowed, below, occupied.rows.copy(), occupied.columns.copy(), table, highest
    cell = 0
    while cell >= 0:
        checkpoint()
        out = np.empty((max(1, _BATCH_CELLS // math.prod(margins.shape)), table.size), np.int64)
        filled, cell = _list_tables(*state, cell, part, parts, out)
        if filled:
            yield with_empty_lines(out[:filled].reshape(filled, *table.shape), margins)


@kernel
def _list_tables(
    allowed: BoolArray,
    below: IntArray,
    rows: IntArray,
    columns: IntArray,
    table: IntArray,
    highest: IntArray,
    cell: int,
    part: int,
    parts: int,
    out: IntArray,
) -> tuple[int, int]:
    """Go on with a depth-first search at ``cell``. Returns the tables found and where it stopped.

    ``rows`` and ``columns`` are what the cells before it leave. ``below`` is the most that the
    later rows can put in a cell's column.
    """
    height, width = table.shape
    i, j, filled = cell // width, cell % width, 0
    for _ in range(_CALL_MOVES // width + 1):
        if i < height:
            room = 0
            for later in range(j + 1, width):
                room += columns[later] * allowed[i, later]
            low = max(0, rows[i] - room, columns[j] - below[i, j])
            if i + j == 0:
                low += (part - low) % parts
            highest[i, j] = min(rows[i], columns[j]) * allowed[i, j]
            rise = low if low <= highest[i, j] else -1
        else:
            for row in range(height):
                for column in range(width):
                    out[filled, row * width + column] = table[row, column]
            filled, rise = filled + 1, -1
        while rise < 0:
            i, j = (i, j - 1) if j else (i - 1, width - 1)
            if i < 0:
                return filled, -1
            rise = parts if i + j == 0 else 1
            if table[i, j] + rise > highest[i, j]:
                rows[i] += table[i, j]
                columns[j] += table[i, j]
                table[i, j], rise = 0, -1
        table[i, j] += rise
        rows[i] -= rise
        columns[j] -= rise
        i, j = (i, j + 1) if j + 1 < width else (i + 1, 0)
        if filled == len(out):
            break
    return filled, i * width + j
