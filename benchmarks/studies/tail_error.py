"""Whether the tail method's stated error is honest: its estimates over many seeds."""

import numpy as np

import crosstally as ct
from benchmarks.harness import heading, row

# Fisher's exact p-values.
TINY = [
    ([[63, 24, 11, 0], [22, 9, 12, 4], [10, 9, 10, 6], [1, 5, 5, 9]], 4.200909002124727e-10),
    ([[827, 447, 226], [444, 311, 174], [219, 203, 149]], 1.5437775912528215e-11),
    ([[159, 4, 80], [3, 25, 0], [30, 0, 108]], 1.5026653259178335e-47),
]
SEEDS = 50


def run():
    columns = "Mean estimate / exact", "Worst miss", "Actual error", "Stated error", "Covered"
    heading(f"The tail method over {SEEDS} seeds", "Exact p", *columns)
    for table, pvalue in TINY:
        tests = [
            ct.independence_test(table, statistic="fisher", method="tail", rng=seed, workers=1)
            for seed in range(SEEDS)
        ]
        misses = np.array([test.pvalue / pvalue - 1 for test in tests])
        stated = np.mean([test.stderr / pvalue for test in tests])
        covered = sum(test.interval[0] <= pvalue <= test.interval[1] for test in tests)
        errors = (f"{error:.1%}" for error in (abs(misses).max(), misses.std(ddof=1), stated))
        row(f"{pvalue:.2g}", f"{1 + misses.mean():.3f}", *errors, f"{covered} of {SEEDS}")


if __name__ == "__main__":
    run()
