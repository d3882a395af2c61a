"""Whole commands, from the shell's point of view."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

from benchmarks.harness import best_seconds, duration, heading, row

COMMAND = [sys.executable, "-m", "crosstally"]


def run():
    with tempfile.TemporaryDirectory() as folder:
        # Empty caches, for Numba and for Matplotlib's fonts, as after installing.
        environment = {**os.environ, "NUMBA_CACHE_DIR": folder, "MPLCONFIGDIR": folder}
        call = partial(subprocess.run, env=environment, check=True, capture_output=True)
        report = ["analyze", "example:hair-eye", "--html", f"{folder}/report.html"]
        start = time.perf_counter()
        call(COMMAND + report)
        first = time.perf_counter() - start

        def warm(command):
            return best_seconds(partial(call, command), clock=time.perf_counter, budget=3)

        imports = warm([sys.executable, "-c", "import numba, scipy.stats"])
        heading("Whole commands", "Command", "Wall time", "In units of the first line")
        row('`python -c "import numba, scipy.stats"`', duration(imports), "1.00")
        for arguments in (["--help"], report[:2], ["analyze", "example:enrolment"], report):
            seconds = warm(COMMAND + arguments)
            name = " ".join(arguments).replace(f"{folder}/", "")
            row(f"`crosstally {name}`", duration(seconds), f"{seconds / imports:.2f}")
        row("The same, on the first run", duration(first), f"{first / imports:.2f}")
