"""Slow, obvious twins that tests of several topics share."""

import itertools
import math
from fractions import Fraction

import numpy as np

HAIR_EYE = [[68, 119, 26, 7], [20, 84, 17, 94], [15, 54, 14, 10], [5, 29, 14, 16]]


def every_table(rows, columns, structural_zeros=None):
    """All tables with these margins, as tuples of rows."""
    if len(rows) == 0:
        if not any(columns):
            yield ()
        return
    if structural_zeros is None:
        structural_zeros = np.zeros((len(rows), len(columns)), dtype=bool)
    limits = np.where(structural_zeros[0], 0, np.minimum(columns, rows[0]))
    for first in itertools.product(*(range(limit + 1) for limit in limits)):
        if sum(first) == rows[0]:
            for rest in every_table(rows[1:], np.subtract(columns, first), structural_zeros[1:]):
                yield (first, *rest)


def hypergeometric_law(tables):
    """The probability of each of all the tables with some margins, under (quasi-)independence."""
    weights = [Fraction(1, math.prod(map(math.factorial, np.ravel(table)))) for table in tables]
    total = sum(weights)
    return [weight / total for weight in weights]
