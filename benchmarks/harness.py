"""Clocks, memory, peers and printing for the benchmarks."""

import math
import resource
import shutil
import subprocess
import sys
import time

import crosstally as ct

SKIPPED = "skipped: not installed"


def cpu_clock():
    """CPU seconds of this process and of the children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def best_seconds(call, *, clock=cpu_clock, budget=0.5):
    """The fastest of as many calls as fit the budget, and of two at least.

    The first call may compile. Use ``clock=time.perf_counter`` for work on several threads.
    """
    times = []
    while len(times) < 2 or sum(times[1:]) < budget:
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def in_fresh_process(statement, *, setup="", timeout=None):
    """Wall seconds of a statement, and the peak memory in MB of a process that ran only it."""
    script = (
        f"import time, numpy as np, crosstally as ct\n{setup}\n"
        f"start = time.perf_counter()\n{statement}\nseconds = time.perf_counter() - start\n"
        # getrusage would report the peak inherited from the parent, if that was higher.
        "peak = open('/proc/self/status').read().split('VmHWM:')[1].split()[0]\n"
        "print(seconds, int(peak) / 1024)"
    )
    seconds, megabytes = output_of([sys.executable, "-c", script], timeout=timeout).split()[-2:]
    return float(seconds), float(megabytes)


def output_of(command, *, text=None, timeout=None):
    return subprocess.run(
        command, input=text, capture_output=True, text=True, check=True, timeout=timeout
    ).stdout


def r_seconds(expression, *, setup="", repeats=3, timeout=None):
    """The least CPU time of an R expression without R's start-up, or the reason there is none."""
    if not shutil.which("Rscript"):
        return SKIPPED
    timing = f"sum(system.time({expression})[1:2])"
    script = f"{setup}\ncat(min(replicate({repeats}, {timing})))"
    try:
        return float(output_of(["Rscript", "-"], text=script, timeout=timeout))
    except subprocess.TimeoutExpired:
        return f"over {timeout} s"
    except subprocess.CalledProcessError:
        return "error"


def random_margins(rng, height, width, total, evenness=6.0):
    """Margins whose sums vary by about 1 / sqrt(evenness) of their mean."""
    sums = (rng.multinomial(total, rng.dirichlet([evenness] * size)) for size in (height, width))
    return ct.Margins(*sums)


def r_matrix(counts):
    cells = ",".join(str(cell) for row in counts for cell in row)
    return f"matrix(c({cells}), nrow={len(counts)}, byrow=TRUE)"


def duration(seconds):
    """A time in a fitting unit. A string, which says why there is no time, passes through."""
    if isinstance(seconds, str):
        return seconds
    power = min(0, max(-3, math.floor(math.log10(max(seconds, 1e-12)) / 3)))
    return f"{float(f'{seconds / 1000**power:.3g}'):g} {('s', 'ms', 'us', 'ns')[-power]}"


def ratio(peer, ours):
    """How many times faster we are than a peer."""
    if isinstance(peer, str) or isinstance(ours, str):
        return "-"
    if peer < ours:
        return f"{peer / ours:.1g}"
    return f"{peer / ours:.1f}" if peer < 100 * ours else f"{peer / ours:,.0f}"


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
