"""Fisher's exact test of r x c tables, against R's fisher.test and the fexact package."""

import functools
import importlib.util
import math
import subprocess
import sys

import numpy as np

import crosstally as ct
from benchmarks import harness
from benchmarks.ladder import LADDER, describe

_FEXACT = """
import time, fexact, numpy
table, times = numpy.array({table}), []
while sum(times) < 0.05:
    start = time.process_time()
    fexact.fexact(table, {workspace})
    times.append(time.process_time() - start)
print(min(times))
"""
_R = """
x <- {table}
calls <- 0
start <- sum(proc.time()[1:2])
while ((spent <- sum(proc.time()[1:2]) - start) < 0.05) {{
    fisher.test(x, workspace = {workspace})
    calls <- calls + 1
}}
cat(spent / calls)
"""
_START_SECONDS = 0.4  # of a peer's process, on top of its time limit
_SMALL = [(2, 3, 20), (3, 3, 30), (2, 5, 100), (3, 3, 200), (4, 4, 50)]
_FRESH = [(2, 10, 250), (3, 3, 900), (3, 5, 150), (4, 4, 110), (5, 5, 65), (6, 6, 50)]


def _peer_seconds(program, script, table, limit):
    """With the default workspace, which is the quicker, and with a huge one if that fails."""
    for workspace in (200_000, 200_000_000):
        text = script.format(table=table, workspace=workspace)
        try:
            return float(
                harness.output_of([program, "-"], text=text, timeout=limit + _START_SECONDS)
            )
        except FileNotFoundError:
            return harness.SKIPPED
        except subprocess.TimeoutExpired:
            return f"over {limit} s"
        except subprocess.CalledProcessError:
            continue
    return "error"


def peer_times(table, limit):
    r = _peer_seconds("Rscript", _R, harness.r_matrix(table), limit)
    if importlib.util.find_spec("fexact") is None:
        return r, harness.SKIPPED
    return r, _peer_seconds(sys.executable, _FEXACT, table.tolist(), limit)


def random_table(rng, m, n, total, effect=0.0):
    """Uneven margins and no empty line. ``effect`` is about how much it adds to Pearson's X2."""
    shares = np.outer(rng.dirichlet(np.full(m, 6.0)), rng.dirichlet(np.full(n, 6.0)))
    shares *= np.exp(rng.normal(size=(m, n)) * min(math.sqrt(effect / total), 1.5))
    table = rng.multinomial(total, shares.ravel() / shares.sum()).reshape(m, n)
    return table[table.any(axis=1)][:, table.any(axis=0)]


def compare(title, tables, limit):
    harness.heading(title, "Table", "p-value", "crosstally", "R", "fexact", "Ratio to the better")
    ratios = []
    for table in tables:
        test = functools.partial(
            ct.independence_test, table, statistic="fisher", method="exact", workers=1
        )
        pvalue = test().pvalue
        ours, peers = harness.best_seconds(test, budget=0.1), peer_times(table, limit)
        best = min((seconds for seconds in peers if not isinstance(seconds, str)), default="")
        times = map(harness.duration, (ours, *peers))
        harness.row(describe(table), f"{pvalue:.4g}", *times, harness.ratio(best, ours))
        if best and best >= 0.1:
            ratios.append(best / ours)
    if ratios:
        print(
            f"\nWhere the better peer needs 0.1 to {limit} s ({len(ratios)} tables): least ratio "
            f"{min(ratios):.1f}, geometric mean {math.exp(np.log(ratios).mean()):.1f}."
        )


def run(limit=1, repeats=1):
    compare("Exact test: the ladder, one thread", [table for table, _, _ in LADDER], limit)
    rng = np.random.default_rng(2027)
    fresh = [random_table(rng, *size, effect=8) for size in _FRESH for _ in range(repeats)]
    compare("Exact test: random tables, one thread", fresh, limit)
    compare("Exact test: small tables", [random_table(rng, *size, 4) for size in _SMALL], limit)
