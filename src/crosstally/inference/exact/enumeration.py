"""A sum over every table, which for a few thousand of them is quicker than any network."""

import math

import numpy as np

from crosstally.inference.exact.terms import Records
from crosstally.jit import inline, kernel
from crosstally.models.statistics import Statistic, cell_term
from crosstally.table import FloatArray, IntArray

_MOST_TOTAL = 500  # no table's weight underflows
_MOST_CELLS = 40
_FEW_TABLES = 30_000
_MOST_STEPS = 4 * _FEW_TABLES  # the estimate of their number can be far too low
# A cell's count and the last one to try, with the terms and the weight of the cells before it.
_CELL = np.dtype([("count", "i8"), ("last", "i8"), ("sum", "f8"), ("weight", "f8")])


def enumerated_pvalue(counts: IntArray, statistic: Statistic) -> float | None:
    """The p-value, or None if the tables are too many."""
    if counts.size > _MOST_CELLS:
        return None
    cells = counts.tolist()
    rows, columns = list(map(sum, cells)), list(map(sum, zip(*cells, strict=True)))
    if sum(rows) > _MOST_TOTAL or _about_how_many(rows, columns) > _FEW_TABLES:
        return None
    observed = abs(statistic.observed_sum) if statistic.squared else statistic.observed_sum
    pvalue = _sum_over_tables(
        statistic.kind,
        statistic.weights,
        observed - statistic.sum_tolerance,
        statistic.squared,
        np.array(rows),
        np.array(columns),
        np.empty((counts.size, min(max(rows), max(columns)) + 1, 2)),
        np.empty(counts.size, _CELL),
    )
    return None if math.isnan(pvalue) else pvalue


def _about_how_many(rows: list[int], columns: list[int]) -> int:
    """Good's estimate, which treats the row sums and the column sums as independent events."""
    m, n = len(rows), len(columns)
    ways = [math.comb(total + n - 1, total) for total in rows]
    ways += [math.comb(total + m - 1, total) for total in columns]
    return math.prod(ways) // math.comb(sum(rows) + m * n - 1, m * n - 1)


@inline
def _tabulate(
    kind: int, weights: FloatArray, rows: IntArray, columns: IntArray, lookup: FloatArray
) -> None:
    """Each count's term, and its Poisson weight: a table's chance is in proportion to theirs."""
    total = 0
    for i in range(len(rows)):
        total += rows[i]
    for cell in range(len(lookup)):
        i, j = cell // len(columns), cell % len(columns)
        mean = rows[i] * columns[j] / total
        weight = math.exp(-mean)
        for count in range(min(rows[i], columns[j]) + 1):
            lookup[cell, count, 0] = cell_term(kind, float(count), weights[i, j])
            lookup[cell, count, 1] = weight
            weight *= mean / (count + 1)


@kernel
def _sum_over_tables(
    kind: int,
    weights: FloatArray,
    threshold: float,
    either_sign: bool,
    rows: IntArray,
    columns: IntArray,
    lookup: FloatArray,
    path: Records,
) -> float:
    """Fill the cells row by row, depth first, using up the margins. NaN if that takes too long."""
    _tabulate(kind, weights, rows, columns, lookup)
    n, corner = len(columns), len(path) - len(columns) - 2
    tail = rest = 0.0
    cell, i, j, steps, terms, weight = 0, 0, 0, 0, 0.0, 1.0
    while steps < _MOST_STEPS:
        later = 0
        for k in range(j + 1, n):
            later += columns[k]
        count, last = max(rows[i] - later, 0), min(rows[i], columns[j])
        if cell == corner:
            # The first count of the last 2x2 block settles the table.
            for k in range(j):
                terms += lookup[cell + n - j + k, columns[k], 0]
                weight *= lookup[cell + n - j + k, columns[k], 1]
            for x in range(count, last + 1):
                a, b = lookup[cell, np.uint64(x)], lookup[cell + 1, np.uint64(rows[i] - x)]
                c = lookup[cell + n, np.uint64(columns[j] - x)]
                d = lookup[cell + n + 1, np.uint64(later - rows[i] + x)]
                value, chance = (
                    terms + a[0] + b[0] + c[0] + d[0],
                    weight * a[1] * b[1] * c[1] * d[1],
                )
                extreme = (abs(value) if either_sign else value) >= threshold
                tail, rest = tail + chance * extreme, rest + chance * (not extreme)
            steps += last - count + 1
            count = last + 1
        while count > last:
            if cell == 0:
                return tail / (tail + rest)
            cell, i, j = (cell - 1, i, j - 1) if j else (cell - 1, i - 1, n - 1)
            undone = path[cell]
            rows[i] += undone["count"]
            columns[j] += undone["count"]
            count, last = undone["count"] + 1, undone["last"]
            terms, weight = undone["sum"], undone["weight"]
        step = path[cell]
        step["count"], step["last"], step["sum"], step["weight"] = count, last, terms, weight
        terms, weight = terms + lookup[cell, count, 0], weight * lookup[cell, count, 1]
        rows[i] -= count
        columns[j] -= count
        cell, i, j = (cell + 1, i, j + 1) if j < n - 1 else (cell + 1, i + 1, 0)
    return math.nan
