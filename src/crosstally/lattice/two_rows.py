"""Tables of two rows, as the ways to take R counts from the columns, at most c_j from each.

If F_j(s) counts the ways to take s from j columns, F_j(s) = F_{j-1}(s - c_j) + ... + F_{j-1}(s).
The margins given here must have no structural zeros; ``blocks.split`` removes those of two rows.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crosstally.jit import kernel
from crosstally.run import checkpoint
from crosstally.streams import Streams, next_uniform
from crosstally.table import FloatArray, IntArray, Margins

MAX_ENTRIES = 50_000_000  # at 8 bytes each
_SECONDS_AN_ENTRY = 40e-9


class PrefixSums(NamedTuple):
    """``logs[j, s + 1]`` is ln(F_j(0) + ... + F_j(s)), for s up to the smaller row sum.

    F_j is symmetric and unimodal. Only its rising half is ever differenced, so no digits are lost.
    """

    logs: FloatArray
    columns: IntArray
    first_row: int


def prefix_seconds(margins: Margins) -> float:
    """The estimated time of ``prefix_sums``, infinite when they would not fit in memory."""
    entries = len(margins.columns) * (int(margins.rows.min()) + 2)
    seconds = entries * _SECONDS_AN_ENTRY + len(margins.columns) * 20e-6
    return seconds if entries <= MAX_ENTRIES else math.inf


def prefix_sums(margins: Margins, check: Callable[[], None] = checkpoint) -> PrefixSums:
    taken = int(margins.rows.min())
    logs = np.zeros((len(margins.columns), taken + 2))
    logs[:, 0] = -np.inf
    sums = np.arange(taken + 1)
    total = 0
    for previous, column in enumerate(margins.columns[:-1].tolist()):
        check()
        total += column
        rising = sums[: total // 2 + 1]
        high, low = logs[previous, rising + 1], logs[previous, np.maximum(rising - column, 0)]
        ways = high + np.log(-np.expm1(low - high))
        possible = sums[: total + 1]
        prefixes = np.logaddexp.accumulate(ways[np.minimum(possible, total - possible)])
        logs[previous + 1, 1:] = prefixes[np.minimum(sums, total)]
    return PrefixSums(logs, margins.columns.copy(), int(margins.rows[0]))


def walk_back(prefixes: PrefixSums, streams: Streams, size: int) -> IntArray:
    """Uniform tables, of shape (size, 2, columns), from running the recursion backwards."""
    tables = np.empty((size, 2, len(prefixes.columns)), dtype=np.int64)
    _walk_back(prefixes.logs, prefixes.columns, prefixes.first_row, streams, tables)
    return tables


@kernel
def _walk_back(
    logs: FloatArray, columns: IntArray, first_row: int, streams: Streams, tables: IntArray
) -> None:
    grand_total = 0
    for column in columns:
        grand_total += column
    for table in range(len(tables)):
        row, left, total = 0, first_row, grand_total
        for j in range(len(columns) - 1, -1, -1):
            if 2 * left > total:  # follow whichever row has less left, to stay on the rising half
                row, left = 1 - row, total - left
            total -= columns[j]
            low, high = max(left - columns[j], 0), min(left, total)
            span = -math.expm1(logs[j, low] - logs[j, high + 1])
            target = logs[j, high + 1] + math.log(1 - span * next_uniform(streams, 0))
            choices = high + 1 - low
            while choices > 1:
                half = choices >> 1
                low += half * (logs[j, np.uint64(low + half)] < target)
                choices -= half
            tables[table, row, j] = left - low
            tables[table, 1 - row, j] = columns[j] - left + low
            left = low
