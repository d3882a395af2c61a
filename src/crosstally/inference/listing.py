"""Exact tests of small tables, many at a time, by listing every table with their margins.

Where those tables are few, this ends before the general engine has planned its work.
"""

import functools
import math
import sys
from typing import NamedTuple

import numpy as np

from crosstally.inference.asymptotic import chi_square_statistic
from crosstally.inference.options import Options
from crosstally.jit import inline, kernel
from crosstally.models.independence import expected_counts, safe_divide
from crosstally.models.statistics import FISHER, NAMES, PEARSON, TREND, G, listed_terms
from crosstally.models.trend import trend_weights
from crosstally.run import Run
from crosstally.table import FloatArray, IntArray

MOST_TABLES = 30_000
_MOST_CELLS = 64
_MOST_TOTAL = 10_000  # keeps ten digits in sums of log-factorials
_JOB_TABLES = 1e6  # about 20 ms
_TREND_TOLERANCE = 1e-10  # on the scale of z
# A table may be this improbable, and those that matter beside it still do not underflow.
_LOG_RAREST, _NEGLIGIBLE = -600.0, 1e-290
_EPSILON = sys.float_info.epsilon


class _Terms(NamedTuple):
    kind: int
    folded: bool  # whether either sign of the sum is extreme
    factorials: FloatArray  # their logarithms
    listed: FloatArray


class _Walk(NamedTuple):
    """The state of a depth-first walk over the cells in ``order``."""

    order: IntArray
    rows: IntArray  # what is left of each margin
    columns: IntArray
    counts: IntArray  # at each depth, with the largest that is possible there
    tops: IntArray
    sums: FloatArray  # the terms, and ln P, of the cells before each depth
    logs: FloatArray


def listing_sizes(tables: IntArray) -> FloatArray:
    """For each table of a stack, a bound on the tables to list; infinite if listing is unfit."""
    height, width = tables.shape[1:]
    if min(height, width) < 2 or height * width > _MOST_CELLS:
        return np.full(len(tables), math.inf)
    limit = np.array([_MOST_TOTAL + _MOST_CELLS])
    log_factorial = functools.partial(listed_terms(FISHER, limit, limit).take, mode="clip")
    rows, columns = np.einsum("kij->ik", tables), np.einsum("kij->jk", tables)
    totals, log_sizes = rows.sum(axis=0), []
    log_tables = -log_factorial(totals) - np.einsum("kij->k", log_factorial(tables))
    for lines, parts in ((rows, width), (columns, height)):
        # All lines but the fullest fix a table, and each is one way to split its sum into parts.
        ways = log_factorial(lines + parts - 1) - log_factorial(lines) - log_factorial(parts - 1)
        log_sizes.append(ways.sum(axis=0) - ways.max(axis=0))
        log_tables += log_factorial(lines).sum(axis=0)
    fit = (totals <= _MOST_TOTAL) & (log_tables > _LOG_RAREST)
    return np.where(fit, np.exp(np.minimum(*log_sizes)), math.inf)


def exact_by_listing(
    tables: IntArray,
    sizes: FloatArray,
    scores: tuple[FloatArray, FloatArray],
    options: Options,
    run: Run,
) -> tuple[FloatArray, FloatArray]:
    """The statistic and ln p of each table in a stack, given its ``listing_sizes``."""
    job_of_table = (np.cumsum(sizes + 10 * tables[0].size) / _JOB_TABLES).astype(np.int64)
    parts = np.split(tables, np.flatnonzero(np.diff(job_of_table)) + 1)
    jobs = [(part, scores, options) for part in parts]
    found = np.concatenate(list(run.map(_test_part, jobs, label="Exact tests")))
    return found[:, 0], found[:, 1]


def _test_part(
    tables: IntArray, scores: tuple[FloatArray, FloatArray], options: Options
) -> FloatArray:
    kind, expected = NAMES.index(options.name), expected_counts(tables)
    weights = safe_divide(np.ones(tables.shape), expected)
    if kind == TREND:
        weights = trend_weights(tables, *scores) * (-1 if options.alternative == "less" else 1)
    largest = np.array([tables.sum(axis=(1, 2)).max()])
    factorials = listed_terms(FISHER, largest, largest)
    listed = listed_terms(G, largest, largest) if kind == G else factorials
    height, width = tables.shape[1:]
    # The last 2x2 block has a loop of its own. Each other cell follows those above and left of it.
    order = [(i, j) for i in range(height - 2) for j in range(width)]
    order += [(i, j) for j in range(width - 2) for i in (height - 2, height - 1)]
    terms = _Terms(kind, kind == TREND and not options.one_sided, factorials, listed)
    cells = np.array(order, dtype=np.int64).reshape(-1, 2)
    walk = _Walk(cells, *np.empty((4, height * width), np.int64), *np.empty((2, height * width)))
    found = np.zeros((len(tables), 2))
    _test_tables(np.array(tables, order="C"), np.ascontiguousarray(weights), terms, walk, found)
    if kind != FISHER:
        found[:, 0] = chi_square_statistic(tables, expected, scores, options)
    return found


@inline
def _term(terms: _Terms, count: int, weight: float) -> float:
    """A cell's part of the statistic, up to what adds up to a constant."""
    if terms.kind == PEARSON:
        return weight * count * count
    return weight * count if terms.kind == TREND else float(terms.listed[np.uint64(count)])


@kernel
def _test_tables(
    tables: IntArray, weights: FloatArray, terms: _Terms, walk: _Walk, found: FloatArray
) -> None:
    """Fills ``found`` with -ln P(table) and ln p."""
    for k in range(len(tables)):
        threshold, found[k, 0] = _start(tables[k], weights[k], terms, walk)
        tail = rest = 0.0
        depth, entering = 0, True
        while depth >= 0:
            if depth == len(walk.order):
                extreme, other = _last_block(weights[k], terms, walk, threshold)
                tail, rest, entering = tail + extreme, rest + other, False
            else:
                entering = _advance(weights[k], terms, walk, depth, entering)
            depth += 1 if entering else -1
        found[k, 1] = math.log(tail / (tail + rest))


@inline
def _start(table: IntArray, weights: FloatArray, terms: _Terms, walk: _Walk) -> tuple[float, float]:
    """Set up the walk. Returns the least sum of terms that is extreme, and -ln P(table)."""
    rows, columns, factorials = walk.rows, walk.columns, terms.factorials
    height, width = table.shape
    total, observed, log_cells, log_lines = 0, 0.0, 0.0, 0.0
    for line in range(max(height, width)):
        rows[line] = columns[line] = 0
    for i in range(height):
        for j in range(width):
            rows[i] += table[i, j]
            columns[j] += table[i, j]
            observed += _term(terms, table[i, j], weights[i, j])
            log_cells += factorials[table[i, j]]
    for line in range(max(height, width)):
        total += rows[line]
        log_lines += factorials[rows[line]] + factorials[columns[line]]
    walk.sums[0], walk.logs[0] = 0.0, log_lines - factorials[total]
    tolerance = _TREND_TOLERANCE if terms.kind == TREND else _EPSILON * (16 + table.size) * observed
    threshold = (abs(observed) if terms.folded else observed) - tolerance
    return threshold, max(log_cells - walk.logs[0], 0.0)


@inline
def _advance(weights: FloatArray, terms: _Terms, walk: _Walk, depth: int, entering: bool) -> bool:
    """Give a cell its least count, or its next. After its last, empty it and return False."""
    rows, columns, counts = walk.rows, walk.columns, walk.counts
    i, j = walk.order[depth, 0], walk.order[depth, 1]
    if entering:
        height, width = weights.shape
        counts[depth], walk.tops[depth] = 0, min(rows[i], columns[j])
        step = max(0, _excess(rows[i], columns, j, width), _excess(columns[j], rows, i, height))
    else:
        step = 1 if counts[depth] < walk.tops[depth] else -counts[depth]
    counts[depth] += step
    rows[i] -= step
    columns[j] -= step
    walk.sums[depth + 1] = walk.sums[depth] + _term(terms, counts[depth], weights[i, j])
    walk.logs[depth + 1] = walk.logs[depth] - terms.factorials[counts[depth]]
    return bool(entering or step > 0)


@inline
def _last_block(
    weights: FloatArray, terms: _Terms, walk: _Walk, threshold: float
) -> tuple[float, float]:
    """The probability of the ways to finish the table that are extreme, and of the others."""
    depth, i, j = len(walk.order), weights.shape[0] - 2, weights.shape[1] - 2
    row, left, right = walk.rows[i], walk.columns[j], walk.columns[j + 1]
    factorials = terms.factorials
    tail = rest = chance = 0.0
    for a in range(max(0, row - right), min(row, left) + 1):
        b, c, d = row - a, left - a, right - row + a
        if chance > _NEGLIGIBLE:
            chance *= (b + 1) * (c + 1) / (a * d)
        else:
            block = factorials[a] + factorials[b] + factorials[c] + factorials[d]
            chance = math.exp(walk.logs[depth] - block)
        value = walk.sums[depth] + _term(terms, a, weights[i, j])
        value += _term(terms, b, weights[i, j + 1]) + _term(terms, c, weights[i + 1, j])
        value += _term(terms, d, weights[i + 1, j + 1])
        extreme = (abs(value) if terms.folded else value) >= threshold
        tail += chance * extreme
        rest += chance * (not extreme)
    return tail, rest


@inline
def _excess(left: int, across: IntArray, position: int, size: int) -> int:
    """How much of a line the lines across it that come after this position cannot take."""
    for later in range(position + 1, size):
        left -= across[later]
    return left
