"""Quasi-independence: the mean of each kept cell is a row effect times a column effect.

Where the margins force a kept cell to zero, the likelihood has no maximum at finite effects and
iterating only creeps towards its limit. So those cells are found first, from the pattern alone,
and the rest is fitted block by block.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crosstally.errors import NotConvergedError
from crosstally.jit import kernel
from crosstally.models.independence import safe_divide
from crosstally.results import Record, result
from crosstally.run import checkpoint
from crosstally.table import BoolArray, FloatArray, IntArray

_SWEEPS = 60  # a pattern that needs more is left to Newton's method
_NEWTON_STEPS = 500


@result
class QuasiFit(Record):
    """A maximum-likelihood fit to the kept cells of a table."""

    expected: FloatArray  # 0 outside ``support``
    predicted: FloatArray  # also for cells left out; NaN where row and column share no block
    support: BoolArray  # the kept cells that the margins do not force to zero
    df: int  # the cells of the support, less the effects that they identify


def fit_quasi_independence(counts: NDArray[Any], left_out: BoolArray | None = None) -> QuasiFit:
    """Fit all cells but those ``left_out``: structural zeros, or suspects, whatever they hold.

    >>> fit = fit_quasi_independence(np.array([[9, 2, 4], [3, 9, 6], [5, 5, 9]]), np.eye(3) > 0)
    >>> fit.df, round(float(fit.expected.sum()), 9)
    (1, 25.0)
    """
    kept = np.ones(counts.shape, dtype=bool) if left_out is None else ~left_out
    observed = np.ascontiguousarray(counts * kept, dtype=np.float64)
    row_blocks, column_blocks = find_blocks(observed > 0, kept)
    linked = row_blocks[:, None] == column_blocks
    support = kept & linked
    rows, columns = np.ones(len(row_blocks)), np.ones(len(column_blocks))
    weights = np.ascontiguousarray(support, dtype=np.float64)
    sums = observed.sum(axis=1), observed.sum(axis=0)
    converged = scale_effects(weights, *sums, rows, columns, np.empty_like(columns), 1e-14, _SWEEPS)
    predicted = np.where(linked, np.outer(rows, columns), np.nan)
    if not converged:
        _finish_by_newton(observed, support, predicted)
    effects = sum(counts.shape) - len({*row_blocks.tolist(), *column_blocks.tolist()})
    return QuasiFit(
        expected=np.where(support, predicted, 0.0),
        predicted=predicted,
        support=support,
        df=int(support.sum()) - effects,
    )


@kernel(reassociate=True)
def scale_effects(
    kept: FloatArray,
    row_sums: FloatArray,
    column_sums: FloatArray,
    rows: FloatArray,
    columns: FloatArray,
    scratch: FloatArray,
    tolerance: float,
    sweeps: int,
) -> bool:
    """Scale the effects ``rows`` and ``columns`` in turn until the fit has the given sums.

    ``kept`` holds ones and zeros, ``columns`` is the start, and ``scratch`` has its size. Returns
    whether the relative change of a sweep fell to ``tolerance``. An empty line's effect is 0.
    """
    height, width = kept.shape
    for _ in range(sweeps):
        for j in range(width):
            scratch[j] = 0.0
        for i in range(height):
            total = 0.0
            for j in range(width):
                total += kept[i, j] * columns[j]
            effect = row_sums[i] / total if total > 0.0 else 0.0
            rows[i] = effect
            for j in range(width):
                scratch[j] += kept[i, j] * effect
        moved = False
        for j in range(width):
            effect = column_sums[j] / scratch[j] if scratch[j] > 0.0 else 0.0
            moved |= abs(effect - columns[j]) > tolerance * effect
            columns[j] = effect
        if not moved:
            return True
    return False


def find_blocks(positive: BoolArray, kept: BoolArray) -> tuple[IntArray, IntArray]:
    """Number the block of each row and each column. An empty line is a block by itself.

    A kept cell can gain and a positive one can lose. A cell is thus free to be positive, with the
    margins fixed, when it lies on a cycle of gains and losses: the blocks are the strongly
    connected components of that graph.
    """
    height, width = kept.shape
    rows, columns = positive.any(axis=1), positive.any(axis=0)
    reached = positive[:, positive[positive.sum(axis=1).argmax()]].any(axis=1)
    if (reached == rows).all():
        # The usual case: every occupied row shares a column with the fullest one.
        alone = np.arange(1, height + width + 1)
        return np.where(rows, 0, alone[:height]), np.where(columns, 0, alone[height:])
    from scipy.sparse import block_array, csgraph, csr_array

    graph = block_array([[None, csr_array(kept)], [csr_array(positive.T), None]])
    blocks = csgraph.connected_components(graph, connection="strong")[1].astype(np.int64)
    return blocks[:height], blocks[height:]


def additive_fit(weights: FloatArray, weighted: FloatArray) -> FloatArray:
    """The row plus column terms nearest, by weighted least squares, to ``weighted / weights``."""
    if weights.shape[0] < weights.shape[1]:
        return additive_fit(weights.T, weighted.T).T
    row_weights, row_totals = weights.sum(axis=1), weighted.sum(axis=1)
    shares = safe_divide(weights, row_weights[:, None])
    # With the rows eliminated, the columns solve a graph Laplacian. Its diagonal is summed from
    # the links, and not found by subtraction, so that a weak link between heavy blocks survives.
    links = shares.T @ weights
    np.fill_diagonal(links, 0.0)
    degrees = links.sum(axis=1)
    # The terms of a block are free up to a constant, which this small ridge pins.
    laplacian = np.diag(np.where(degrees > 0, degrees * (1 + 1e-14), 1.0)) - links
    columns = np.linalg.solve(laplacian, weighted.sum(axis=0) - row_totals @ shares)
    rows = safe_divide(row_totals, row_weights) - shares @ columns
    terms: FloatArray = rows[:, None] + columns
    return terms


def _finish_by_newton(observed: FloatArray, support: BoolArray, predicted: FloatArray) -> None:
    for _ in range(_NEWTON_STEPS):
        checkpoint()
        expected = np.where(support, predicted, 0.0)
        step = additive_fit(expected, observed - expected)
        size = np.abs(step[support]).max()
        if size > 1e-3:
            # The longest step that is sure to raise a Poisson likelihood.
            step *= np.log1p(size) / size
        with np.errstate(over="ignore"):  # a prediction far from every kept cell may be infinite
            predicted *= np.exp(step)
        if size < 1e-9:
            return
    raise NotConvergedError("the quasi-independence fit did not converge")
