"""The maximum-entropy table, and Barvinok and Hartigan's estimate of ln Z around it.

Independent geometric cells with decay rates s_i + t_j give one probability to all tables with the
same margins. Z is the chance of meeting the margins, divided by that probability.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from crosstally.errors import NotConvergedError
from crosstally.run import checkpoint
from crosstally.table import BoolArray, FloatArray, Margins

_NEWTON_STEPS = 200
_MAX_SHORT_SIDE = 1000
_MAX_CELLS = 2_000_000
_MAX_LINES_IN_PAIRS = 400


@dataclass(frozen=True)
class TypicalTable:
    """Cell (i, j) is geometric, with P(x) in proportion to exp(-rates[i, j] * x)."""

    rates: FloatArray  # infinite at a structural zero
    means: FloatArray  # these have the margins
    entropy: float  # a true upper bound on ln Z


def can_fit(margins: Margins) -> bool:
    """Whether a Newton step takes no more than a fraction of a second."""
    return min(margins.shape) <= _MAX_SHORT_SIDE and math.prod(margins.shape) <= _MAX_CELLS


def typical_table(margins: Margins) -> TypicalTable:
    """Fit the geometric cells by damped Newton steps.

    No line may be empty. With structural zeros, the margins must be one of ``blocks.split``.
    """
    height, width = margins.shape
    if height > width:
        turned = typical_table(margins.transposed())
        return TypicalTable(turned.rates.T, turned.means.T, turned.entropy)
    rows, columns = margins.rows.astype(np.float64), margins.columns.astype(np.float64)
    zeros = margins.structural_zeros
    by_row, by_column = np.log1p(width / rows) / 2, np.log1p(height / columns) / 2
    current = _geometric_cells(rows, columns, zeros, by_row, by_column)
    for _ in range(_NEWTON_STEPS):
        checkpoint()
        row_excess = current.means.sum(axis=1) - rows
        column_excess = current.means.sum(axis=0) - columns
        row_step, column_step = _Curvature(current.means).solve(row_excess, column_excess)
        gain = row_step @ row_excess + column_step @ column_excess
        if gain < 1e-12 * max(current.entropy, 1):
            return current
        for _ in range(60):
            trial = _geometric_cells(
                rows, columns, zeros, by_row + row_step, by_column + column_step
            )
            if trial.entropy < current.entropy - gain / 10:
                break
            row_step, column_step, gain = row_step / 2, column_step / 2, gain / 2
        else:
            if gain * 2**60 < 1e-3:  # rounding hides what is left to gain
                return current
            break
        by_row, by_column, current = by_row + row_step, by_column + column_step, trial
    raise NotConvergedError("the maximum-entropy table of these margins could not be found")


def log_barvinok_hartigan(margins: Margins) -> float:
    """The normal approximation to the chance of the margins, with Edgeworth's correction.

    The margins are as for ``typical_table``.
    """
    height, width = margins.shape
    if min(height, width) < 2:
        return 0.0
    typical = typical_table(margins if height <= width else margins.transposed())
    curvature = _Curvature(typical.means)
    log_normal = -((height + width - 1) * math.log(2 * math.pi) + curvature.log_determinant()) / 2
    correction = _edgeworth_term(typical.means, curvature) + _beyond_edgeworth(typical.means)
    return typical.entropy + log_normal + correction


def _geometric_cells(
    rows: FloatArray,
    columns: FloatArray,
    zeros: BoolArray | None,
    by_row: FloatArray,
    by_column: FloatArray,
) -> TypicalTable:
    rates = by_row[:, None] + by_column
    if zeros is not None:
        rates[zeros] = np.inf
    if rates.min() <= 0:
        return TypicalTable(rates, rates, math.inf)
    means = np.exp(-rates) / -np.expm1(-rates)
    entropy = rows @ by_row + columns @ by_column + np.log1p(means).sum()
    return TypicalTable(rates, means, float(entropy))


class _Curvature:
    """The covariance of the line sums, with the columns eliminated and the heaviest row fixed."""

    def __init__(self, means: FloatArray) -> None:
        variances = means * (1 + means)
        self.column_variances = variances.sum(axis=0)
        self.shares = variances / self.column_variances
        # Building the diagonal from the links between rows spares it a cancellation.
        links = self.shares @ variances.T
        np.fill_diagonal(links, 0)
        degrees = links.sum(axis=1)
        free = np.arange(len(means)) != variances.sum(axis=1).argmax()
        self._scale = np.sqrt(degrees[free])
        scales = np.outer(self._scale, self._scale)
        self._scaled = (np.diag(degrees) - links)[np.ix_(free, free)] / scales
        self.row_inverse = np.zeros_like(links)
        self.row_inverse[np.ix_(free, free)] = np.linalg.pinv(self._scaled, hermitian=True) / scales

    def solve(self, rows: FloatArray, columns: FloatArray) -> tuple[FloatArray, FloatArray]:
        by_row = self.row_inverse @ (rows - self.shares @ columns)
        return by_row, columns / self.column_variances - by_row @ self.shares

    def log_determinant(self) -> float:
        logs = np.log(self.column_variances).sum() + 2 * np.log(self._scale).sum()
        return float(logs + np.linalg.slogdet(self._scaled)[1])

    def cell_diagonal(self) -> FloatArray:
        """For each cell, the inverse's quadratic form at its row and column."""
        across = self.row_inverse @ self.shares
        by_column = 1 / self.column_variances + (self.shares * across).sum(axis=0)
        return np.asarray(np.diag(self.row_inverse)[:, None] - 2 * across + by_column)

    def inverse_blocks(self) -> dict[tuple[int, int], FloatArray]:
        """The inverse, in blocks keyed by side: 0 for the rows and 1 for the columns."""
        across = -self.row_inverse @ self.shares
        columns = np.diag(1 / self.column_variances) - self.shares.T @ across
        return {(0, 0): self.row_inverse, (0, 1): across, (1, 0): across.T, (1, 1): columns}


def _edgeworth_term(means: FloatArray, curvature: _Curvature) -> float:
    variances = means * (1 + means)
    third, fourth = variances * (1 + 2 * means), variances * (1 + 6 * variances)
    own = curvature.cell_diagonal()
    pulls = (third * own).sum(axis=1), (third * own).sum(axis=0)
    linear = sum(map(np.dot, pulls, curvature.solve(*pulls)))
    if max(means.shape) <= _MAX_LINES_IN_PAIRS:
        cubic = _cubic_form(third, curvature.inverse_blocks())
    else:
        # Only pairs of cells within a line add up to a term that grows with the table.
        cubic = sum((third.sum(side) ** 2 / variances.sum(side) ** 3).sum() for side in (0, 1))
    return float((fourth * own**2).sum() / 8 - linear / 8 - cubic / 12)


def _beyond_edgeworth(means: FloatArray) -> float:
    """What Edgeworth's term would miss if each line's sum were negative binomial.

    This is an addition to the published formula. It is 0.002 for a line that holds one count or is
    ruled by one cell, and a long table can have thousands of those.
    """
    sums, squares = (np.append(cells.sum(axis=0), cells.sum(axis=1)) for cells in (means, means**2))
    shapes = sums**2 / squares
    sizes = np.minimum([sums + shapes, sums, shapes], 300)
    stirling = (sizes - 0.5) * np.log(sizes) - sizes + math.log(2 * math.pi) / 2 + 1 / (12 * sizes)
    return float((gammaln(sizes) - stirling).sum(axis=1) @ [1, -1, -1])


def _cubic_form(weights: FloatArray, blocks: dict[tuple[int, int], FloatArray]) -> float:
    """The sum over pairs of cells of their weights times the cube of their covariance.

    That covariance is a sum of four blocks. Each term of its cube lacks one block at least, so the
    sum over four indices falls apart into two matrix products.
    """
    by_side = weights, weights.T
    total = 0.0
    for factors in itertools.combinations_with_replacement(blocks, 3):
        powers = {key: factors.count(key) for key in blocks}
        left, right = min(reversed(powers), key=powers.__getitem__)
        first = by_side[1 - left] @ _power(blocks, powers, (left, 1 - right))
        second = _power(blocks, powers, (1 - left, right)) @ by_side[right]
        term = (first * second * _power(blocks, powers, (1 - left, 1 - right))).sum()
        total += 6 / math.prod(map(math.factorial, powers.values())) * term
    return total


def _power(
    blocks: dict[tuple[int, int], FloatArray],
    powers: dict[tuple[int, int], int],
    key: tuple[int, int],
) -> FloatArray:
    return math.prod([blocks[key]] * powers[key], start=np.ones_like(blocks[key]))
