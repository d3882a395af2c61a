"""Exact tests of small tables, many at a time, by listing every table with their margins.

Where those tables are few, this ends before the general engine has planned its work.
"""

import functools
import math
import sys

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
    found = np.zeros((len(tables), 2))
    _test_tables(
        np.array(tables, order="C"),
        kind,
        kind == TREND and not options.one_sided,
        np.ascontiguousarray(weights),
        factorials,
        listed,
        np.array(order, dtype=np.int64).reshape(-1, 2),
        np.empty((4, height * width), dtype=np.int64),
        np.empty((2, height * width)),
        found,
    )
    if kind != FISHER:
        found[:, 0] = chi_square_statistic(tables, expected, scores, options)
    return found


@inline
def _term(kind: int, count: int, weight: float, listed: FloatArray) -> float:
    """A cell's part of the statistic, up to what adds up to a constant."""
    if kind == PEARSON:
        return weight * count * count
    return weight * count if kind == TREND else float(listed[np.uint64(count)])


@kernel
def _test_tables(
    tables: IntArray,
    kind: int,
    folded: bool,
    weights: FloatArray,
    factorials: FloatArray,
    listed: FloatArray,
    order: IntArray,
    whole_scratch: IntArray,
    scratch: FloatArray,
    found: FloatArray,
) -> None:
    """Fills ``found`` with -ln P(table) and ln p."""
    height, width = tables.shape[1], tables.shape[2]
    rows, columns, counts, tops = (
        whole_scratch[0],
        whole_scratch[1],
        whole_scratch[2],
        whole_scratch[3],
    )
    sums, logs = scratch[0], scratch[1]  # of the cells before each depth
    for k in range(len(tables)):
        observed = log_cells = 0.0
        for line in range(max(height, width)):
            rows[line] = columns[line] = 0
        for i in range(height):
            for j in range(width):
                count = tables[k, i, j]
                rows[i] += count
                columns[j] += count
                observed += _term(kind, count, weights[k, i, j], listed)
                log_cells += factorials[count]
        total, log_lines = 0, 0.0
        for line in range(max(height, width)):
            total += rows[line]
            log_lines += factorials[rows[line]] + factorials[columns[line]]
        sums[0], logs[0] = 0.0, log_lines - factorials[total]
        tolerance = (
            _TREND_TOLERANCE if kind == TREND else _EPSILON * (16 + height * width) * observed
        )
        threshold = (abs(observed) if folded else observed) - tolerance
        found[k, 0] = max(log_cells - logs[0], 0.0)
        tail = rest = 0.0
        depth, entering = 0, True
        while depth >= 0:
            if depth == len(order):
                i, j = height - 2, width - 2
                chance = 0.0
                for a in range(max(0, rows[i] - columns[j + 1]), min(rows[i], columns[j]) + 1):
                    b, c = rows[i] - a, columns[j] - a
                    d = columns[j + 1] - b
                    if chance > _NEGLIGIBLE:
                        chance *= (b + 1) * (c + 1) / (a * d)
                    else:
                        block = factorials[a] + factorials[b] + factorials[c] + factorials[d]
                        chance = math.exp(logs[depth] - block)
                    value = sums[depth] + _term(kind, a, weights[k, i, j], listed)
                    value += _term(kind, b, weights[k, i, j + 1], listed)
                    value += _term(kind, c, weights[k, i + 1, j], listed)
                    value += _term(kind, d, weights[k, i + 1, j + 1], listed)
                    extreme = (abs(value) if folded else value) >= threshold
                    tail += chance * extreme
                    rest += chance * (not extreme)
                depth, entering = depth - 1, False
                continue
            i, j = order[depth, 0], order[depth, 1]
            if entering:
                counts[depth], tops[depth] = 0, min(rows[i], columns[j])
                step = max(
                    0, _excess(rows[i], columns, j, width), _excess(columns[j], rows, i, height)
                )
            else:
                step = 1 if counts[depth] < tops[depth] else -counts[depth]
            entering = entering or step > 0
            counts[depth] += step
            rows[i] -= step
            columns[j] -= step
            if entering:
                sums[depth + 1] = sums[depth] + _term(kind, counts[depth], weights[k, i, j], listed)
                logs[depth + 1] = logs[depth] - factorials[counts[depth]]
            depth += 1 if entering else -1
        found[k, 1] = math.log(tail / (tail + rest))


@inline
def _excess(left: int, across: IntArray, position: int, size: int) -> int:
    """How much of a line the lines across it that come after this position cannot take."""
    for later in range(position + 1, size):
        left -= across[later]
    return left
