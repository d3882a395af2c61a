"""How the exact mixing times of the two chains grow with the total."""

import crosstally as ct
from benchmarks.harness import heading, row


def main():
    columns = "N", "tables", "Diaconis", "/ N^2", "its bound", "heat bath", "its bound"
    heading("Steps to distance 0.01: two equal rows, three equal columns", *columns)
    for total in 6, 12, 24, 48, 96, 144:
        margins = ct.Margins([total // 2] * 2, [total // 3] * 3)
        slow, fast = (ct.mixing(margins, method=m, steps=0) for m in ("diaconis", "heat-bath"))
        growth = f"{slow.mixing_time / total**2:.3f}"
        slow_times = f"{slow.mixing_time:,}", growth, f"{slow.proved_steps:,}"
        row(total, f"{slow.tables:,}", *slow_times, fast.mixing_time, fast.proved_steps)


if __name__ == "__main__":
    main()
