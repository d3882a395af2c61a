"""Published tables, and the cells of a result as the literature numbers them."""

import numpy as np

import crosstally as ct

TABLES = {
    # Yick and Lee (1998)
    "enrolment": ct.Table(
        [
            [93, 96, 99, 99, 147, 144, 87, 87],
            [138, 141, 141, 201, 189, 153, 135, 114],
            [42, 45, 42, 48, 54, 48, 45, 45],
            [63, 63, 72, 66, 78, 78, 82, 63],
            [60, 60, 54, 51, 51, 45, 39, 36],
            [174, 165, 156, 156, 153, 150, 156, 159],
            [78, 69, 84, 78, 54, 66, 78, 78],
        ]
    ),
    # Bradu and Hawkins (1982): rates, not counts
    "hearing": ct.Table(
        [
            [2.1, 6.8, 8.4, 1.4, 14.6, 7.9, 4.8],
            [1.7, 8.1, 8.4, 1.4, 12.0, 3.7, 4.5],
            [14.4, 14.8, 27.0, 30.9, 36.5, 36.4, 31.4],
            [57.4, 62.4, 37.4, 63.3, 65.5, 65.6, 59.8],
            [66.2, 81.7, 53.3, 80.7, 79.7, 80.8, 82.4],
            [75.2, 94.0, 74.3, 87.9, 93.3, 87.8, 80.5],
            [4.1, 10.2, 10.7, 5.5, 18.1, 11.4, 6.1],
        ],
        fractional=True,
    ),
    # Mental health by parents' status, as in R's vcdExtra
    "mental_health": ct.Table(
        [
            [64, 94, 58, 46],
            [57, 94, 54, 40],
            [57, 105, 65, 60],
            [72, 141, 77, 94],
            [36, 97, 54, 78],
            [21, 71, 54, 71],
        ]
    ),
    # Mosteller and Parunak (1985)
    "nevada": ct.Table([[2, 10, 4, 2], [3, 8, 4, 6], [13, 5, 3, 9], [20, 36, 19, 20]]),
}


def flagged(result):
    """The (row, column) of each flagged cell, from 1."""
    return [tuple(cell) for cell in (np.argwhere(result.mask) + 1).tolist()]
