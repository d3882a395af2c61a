"""How often the 95% interval for Cramer's V covers the V of the population."""

import numpy as np
from scipy.stats.contingency import expected_freq

import crosstally as ct
from benchmarks.harness import heading, row

SAMPLES = 2000
POPULATIONS = [
    ("3x4, independent", np.ones((3, 4)), 100),
    ("2x2, moderate", np.array([[3, 2], [2, 3]]), 40),
    ("2x2, strong", np.array([[9, 1], [1, 9]]), 100),
    ("2x2, two rare traits that go together", np.array([[1, 1], [1, 97]]), 10_000),
    ("8x8, weak", 1 + np.eye(8), 200),
    ("8x8, weak", 1 + np.eye(8), 64),
    ("20x20, moderate", 1 + 9 * np.eye(20), 400),
    ("20x20, moderate", 1 + 9 * np.eye(20), 100),
    ("20x20, strong", 1 + 60 * np.eye(20), 400),
    ("20x20, strong", 1 + 60 * np.eye(20), 100),
    ("20x20, strong", 1 + 60 * np.eye(20), 30),
    ("60x60, moderate", 1 + 9 * np.eye(60), 20_000),
]


def run():
    heading(f"Coverage in {SAMPLES:,} samples", "Population", "V", "N", "Covered")
    rng = np.random.default_rng(0)
    for name, weights, cases in POPULATIONS:
        shares = weights / weights.sum()
        excess = (shares**2 / expected_freq(shares)).sum() - 1
        truth = np.sqrt(max(round(excess, 12), 0) / (min(shares.shape) - 1))
        tables = rng.multinomial(cases, shares.ravel(), SAMPLES).reshape(-1, *shares.shape)
        intervals = filter(None, (ct.effect_sizes(table).interval for table in tables))
        covered = np.mean([low <= truth <= high for low, high in intervals])
        row(name, f"{truth:.2f}", f"{cases:,}", f"{covered:.1%}")


if __name__ == "__main__":
    run()
