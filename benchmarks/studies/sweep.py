"""Time every public function and every command on tables of many kinds.

``python -m benchmarks.studies.sweep [SEED] [JOB ...]`` runs the jobs that are named, or
all. A cell gives wall time and, from 100 MB up, the memory that the call added to the process.
"""

import logging
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import pyplot

import crosstally as ct
from benchmarks.harness import duration, heading, row

# Rows, columns, total, how even the margins are, and how strong the association is.
KINDS = {
    "2x2, N=10": (2, 2, 10, 6, 0.3),
    "2x2, N=1e12": (2, 2, 10**12, 6, 0),
    "3x4, N=60": (3, 4, 60, 6, 0.5),
    "5x6, N=800": (5, 6, 800, 6, 0.3),
    "5x6, N=800, uneven": (5, 6, 800, 0.3, 0.5),
    "5x6, N=1e12": (5, 6, 10**12, 6, 0.3),
    "12x12, N=60": (12, 12, 60, 6, 1),
    "20x15, N=8,000": (20, 15, 8000, 3, 0.1),
    "50x60, N=1e4, uneven": (50, 60, 10**4, 0.3, 0.5),
    "2x1000, N=3,000": (2, 1000, 3000, 6, 0.5),
    "2x1000, N=1e9": (2, 1000, 10**9, 1, 0),
    "300x300, N=2,000": (300, 300, 2000, 6, 0),
    "300x300, N=1e6": (300, 300, 10**6, 6, 0.3),
    "300x300, N=1e6, uneven": (300, 300, 10**6, 0.2, 0),
    "300x300, N=1e12": (300, 300, 10**12, 1, 0.3),
}
LIMIT = 30
COMPILE_LOG = logging.getLogger("crosstally.compile")


def random_table(rng, height, width, total, evenness, association):
    shares = np.outer(rng.dirichlet([evenness] * height), rng.dirichlet([evenness] * width))
    shares *= rng.lognormal(0, association, shares.shape)
    return ct.Table(rng.multinomial(total, shares.ravel() / shares.sum()).reshape(shares.shape))


def limited(function, *args, **options):
    return lambda table, file: function(table, *args, rng=1, time_limit=LIMIT, **options)


def command(name, *flags):
    def call(table, file):
        arguments = [sys.executable, "-m", "crosstally", name, file, *flags]
        done = subprocess.run(arguments, capture_output=True, text=True, cwd=file.parent)
        if "compiling" in done.stderr:
            COMPILE_LOG.info("compiling")
        if done.returncode == 3:
            raise ct.TooExpensiveError(done.stderr)
        done.check_returncode()

    return call


def picture(table, file):
    ct.plot.mosaic(table).figure.savefig(file.with_suffix(".png"))
    pyplot.close()


GROUPS = {
    "Default calls": {
        "analyze": limited(ct.analyze),
        "independence_test": limited(ct.independence_test),
        "fisher": limited(ct.independence_test, statistic="fisher"),
        "find_outliers": limited(ct.find_outliers),
        "count": limited(ct.count),
        "volume_test": limited(ct.volume_test),
        "100 uniform": limited(ct.sample, 100, distribution="uniform"),
        "100 hypergeometric": limited(ct.sample, 100, distribution="hypergeometric"),
    },
    "Other calls": {
        "read": lambda table, file: ct.read(file),
        "effect_sizes": lambda table, file: ct.effect_sizes(table),
        "20 independence_tests": lambda table, file: ct.independence_tests([table] * 20, rng=1),
        "exact test": limited(ct.independence_test, method="exact"),
        "exact count": limited(ct.count, method="exact"),
        "compare_outliers": limited(ct.compare_outliers),
        "plot.mosaic": picture,
    },
    "Whole commands": {
        "`analyze`": command("analyze"),
        "`analyze --html`": command("analyze", "--html", "report.html"),
        "`show`": command("show"),
        "`test`": command("test"),
        "`outliers`": command("outliers"),
        "`count`": command("count"),
        "`sample`": command("sample", "--distribution", "hypergeometric", "--size", "100"),
    },
}


def megabytes(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def measure(call):
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, start, outcome = megabytes("VmRSS"), time.perf_counter(), "{}"
    try:
        call()
    except ct.CrosstallyError as error:
        outcome = "stopped at {}" if isinstance(error, ct.TimeLimitError) else "refused in {}"
    seconds, added = time.perf_counter() - start, megabytes("VmHWM") - before
    return seconds, outcome.format(duration(seconds)) + (f", {added:.0f} MB" if added > 100 else "")


def measure_warm(call):
    """A first call may compile or load kernels, so only a slow one that did not compile stands."""
    compiled = []
    COMPILE_LOG.setLevel(logging.INFO)
    COMPILE_LOG.filters = [compiled.append]
    seconds, text = measure(call)
    return measure(call)[1] if compiled or seconds < 1 else text


def main(seed="2027", *words):
    rng = np.random.default_rng(int(seed))
    tables = {name: random_table(rng, *kind) for name, kind in KINDS.items()}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        for title, group in GROUPS.items():
            jobs = {name: job for name, job in group.items() if not words or name in words}
            if not jobs:
                continue
            heading(title, "Table", *jobs)
            for name, table in tables.items():
                lines = [["", *(f"c{label}" for label in table.columns)]]
                lines += [[f"r{i}", *map(str, cells)] for i, cells in enumerate(table.counts)]
                file.write_text("\n".join(map(",".join, lines)))
                row(name, *(measure_warm(partial(job, table, file)) for job in jobs.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
