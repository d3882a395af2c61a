"""What a second thread gains."""

import time
from functools import partial

import numpy as np

import crosstally as ct
from benchmarks.harness import best_seconds, duration, heading, random_margins, row

LARGE_4X4 = [[76, 61, 62, 27], [55, 57, 26, 28], [54, 37, 31, 16], [31, 17, 13, 9]]


def run():
    rng = np.random.default_rng(2027)
    hair_eye = ct.example("hair-eye")
    wide = rng.multinomial(10**6, np.ones(36) / 36).reshape(6, 6)
    jobs = {
        "Monte Carlo test, 1e7 draws": partial(
            ct.independence_test, hair_eye, method="monte-carlo", draws=10**7
        ),
        "Volume test, 3e6 draws": partial(ct.volume_test, hair_eye, draws=3 * 10**6),
        "Exact count, 6x6": partial(ct.count, wide, method="exact"),
        "Importance count, 50x50": partial(
            ct.count, random_margins(rng, 50, 50, 10_000), method="importance", rel_error=0.02
        ),
        "Exact test, 4x4 with N=600": partial(
            ct.independence_test, LARGE_4X4, statistic="fisher", method="exact"
        ),
    }
    heading("Two threads against one", "Job", "One", "Two", "Gain")
    for name, job in jobs.items():
        one, two = (
            best_seconds(partial(job, rng=1, workers=workers), clock=time.perf_counter, budget=2)
            for workers in (1, 2)
        )
        row(name, duration(one), duration(two), f"{one / two:.2f}")
