"""The approximation scheme on the heat-bath chain, for 2x20 tables with N=10,000."""

import math

from benchmarks import harness
from tests.counting.known import COUNTS


def main():
    margins, truth = COUNTS["2x20"]
    statement = (
        f"found = ct.count(ct.{margins!r}, method='fpras', epsilon=0.1, delta=0.05, "
        "sampler='heat-bath', rng=0)\n"
        f"assert found.interval[0] <= {math.log10(truth)} <= found.interval[1]"
    )
    seconds, megabytes = harness.in_fresh_process(statement)
    harness.heading("The scheme on the chain, all cores", "Case", "Time", "Peak memory")
    harness.row("2x20, N=10,000, to 10%", harness.duration(seconds), f"{megabytes:.0f} MB")


if __name__ == "__main__":
    main()
