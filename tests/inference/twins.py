"""Exact conditional p-values by listing every table."""

import math
from fractions import Fraction

import numpy as np

from tests.naive import every_table, hypergeometric_law


def listed_pvalue(counts, statistic, alternative="two-sided", structural_zeros=None):
    """``statistic`` is a name, or a function of one table."""
    counts = np.array(counts)
    rows, columns = counts.sum(axis=1), counts.sum(axis=0)
    tables = [np.array(table) for table in every_table(rows, columns, structural_zeros)]
    order = (
        statistic if callable(statistic) else _exact_order(statistic, alternative, rows, columns)
    )
    observed = order(counts)
    law = zip(tables, hypergeometric_law(tables), strict=True)
    return float(sum(probability for table, probability in law if order(table) >= observed))


def _exact_order(name, alternative, rows, columns):
    """A whole or rational number that rises with the statistic."""
    sizes = np.outer(rows, columns).ravel().tolist()
    scores = np.outer(np.arange(len(rows)), np.arange(len(columns))).ravel().tolist()
    centre = Fraction(int(np.dot(sizes, scores)), max(int(rows.sum()), 1))

    def order(table):
        cells = table.ravel().tolist()
        trend = int(np.dot(cells, scores)) - centre
        if alternative != "two-sided":
            return trend if alternative == "greater" else -trend
        if name == "pearson":
            return sum(Fraction(x * x, size) for x, size in zip(cells, sizes, strict=True) if size)
        if name == "trend":
            return abs(trend)
        return math.prod(x**x if name == "g" else math.factorial(x) for x in cells)

    return order
