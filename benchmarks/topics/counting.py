"""Counting tables: exact counts beside barvinok, and the estimators."""

import functools
import shutil
import time

import numpy as np

import crosstally as ct
from benchmarks import harness
from tests.counting.known import COUNTS, LOG_COUNTS


def even_margins(height, width, total):
    """Sums within a fifth of each other, which give about the most vertices."""
    rng = np.random.default_rng(0)
    shares = (rng.uniform(0.9, 1.1, size) for size in (height, width))
    return ct.Margins(*(rng.multinomial(total, share / share.sum()) for share in shares))


def barvinok_input(margins):
    """The polytope on the free cells: one inequality for each cell of the table."""
    height, width = margins.shape
    free = (height - 1) * (width - 1)
    cells = np.zeros((height, width, free + 1), dtype=np.int64)
    cells[:-1, :-1, :-1] = np.eye(free).reshape(height - 1, width - 1, free)
    cells[:-1, -1, -1] = margins.rows[:-1]
    cells[:-1, -1] -= cells[:-1, :-1].sum(axis=1)
    cells[-1, :, -1] = margins.columns
    cells[-1] -= cells[:-1].sum(axis=0)
    lines = [" ".join(map(str, [1, *cell])) for cell in cells.reshape(-1, free + 1)]
    return "\n".join([f"{len(lines)} {free + 2}", *lines, ""])


def barvinok_seconds(margins, truth, repeats):
    """The CPU time of the whole process, whose answer must be right."""
    if not shutil.which("barvinok_count"):
        return harness.SKIPPED
    times = []
    for _ in range(repeats):
        start = harness.cpu_clock()
        command = ["barvinok_count", "--specialization=todd"]
        output = harness.output_of(command, text=barvinok_input(margins))
        times.append(harness.cpu_clock() - start)
        assert int(output.split()[-1]) == truth
    return min(times)


def against_barvinok():
    harness.heading("Exact counts, one thread", "Margins", "crosstally", "barvinok", "Ratio")
    for name, repeats in (
        ("hair and eye", 5),
        ("4x4", 5),
        ("LattE 4x5_1", 3),
        ("large-margin 5x5", 1),
    ):
        margins, truth = COUNTS[name]
        call = functools.partial(ct.count, margins, method="exact", workers=1)
        assert call().value == truth
        ours, peer = harness.best_seconds(call), barvinok_seconds(margins, truth, repeats)
        label = f"{margins.shape[0]}x{margins.shape[1]}, N={margins.total:,}"
        harness.row(label, *map(harness.duration, (ours, peer)), harness.ratio(peer, ours))


def one_and_two_threads(title, cases):
    harness.heading(title, "Case", "Method", "One thread", "Two threads")
    for label, margins, options in cases:
        call = functools.partial(ct.count, margins, rng=0, **options)
        alone = harness.best_seconds(functools.partial(call, workers=1))
        start = time.perf_counter()
        found = call(workers=2)
        together = time.perf_counter() - start
        harness.row(label, found.algorithm, *map(harness.duration, (alone, together)))


def run():
    against_barvinok()
    exact = {
        "6x6, sums near 1e6": even_margins(6, 6, 6 * 10**6),
        "3x10, N=500": COUNTS["3x10"][0],
        "3x50, N=3,000": even_margins(3, 50, 3000),
        "2x200, N=10,000": COUNTS["2x200"][0],
        "2x20, sums near 1e9": even_margins(2, 20, 20 * 10**9),
        "8x8, all sums 8": COUNTS["semi-magic 8x8 sum 8"][0],
        "10x10, all sums 10": COUNTS["semi-magic 10x10 sum 10"][0],
    }
    cases = [(label, margins, {"method": "exact"}) for label, margins in exact.items()]
    one_and_two_threads("Larger exact counts", cases)
    fpras = {"method": "fpras", "epsilon": 0.1, "delta": 0.05}
    cases = [
        ("2x10, N=1,000, to 10%", even_margins(2, 10, 1000), fpras | {"sampler": "heat-bath"}),
        ("2x20, N=10,000, to 10%", COUNTS["2x20"][0], fpras | {"sampler": "exact"}),
        (
            "10x10, N=1,000, to 1%",
            LOG_COUNTS["10x10"][0],
            {"method": "importance", "rel_error": 0.01},
        ),
        ("50x50, N=10,000, to 5%", LOG_COUNTS["50x50"][0], {"method": "importance"}),
        ("50x50, N=1e12, to 5%", even_margins(50, 50, 10**12), {"method": "importance"}),
        ("300x300, N=1e12", even_margins(300, 300, 10**12), {"method": "analytic"}),
    ]
    one_and_two_threads("Estimated counts, at 95% confidence", cases)
