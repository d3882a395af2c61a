"""``count``: check the options, and choose a method."""

import math
from concurrent.futures import Executor

from crosstally.counting.exact import cheapest_plan
from crosstally.counting.result import Count, exact_count
from crosstally.errors import TooExpensiveError, check_choice
from crosstally.lattice.blocks import split
from crosstally.lattice.formulas import log_count_estimate
from crosstally.run import Progress, Rng, Run
from crosstally.table import MarginsLike, as_margins


def count(
    margins: MarginsLike,
    *,
    method: str = "auto",
    rng: Rng = None,
    workers: int | None = None,
    executor: Executor | None = None,
    time_limit: float | None = None,
    progress: Progress = False,
) -> Count:
    """Count the tables of whole numbers that have these margins."""
    check_choice("method", method, ("auto", "exact"))
    run = Run(rng, workers, executor, time_limit, progress)
    blocks = split(as_margins(margins), run)
    if blocks is None:
        return exact_count(0, "a search for one table")
    plans = [cheapest_plan(block, 0.5 if method == "auto" else 1800) for block in blocks]
    if all(plans):
        found = [plan for plan in plans if plan]
        names = " and ".join(dict.fromkeys(plan.algorithm for plan in found))
        return exact_count(math.prod(plan.count(run) for plan in found), names or "inspection")
    if method == "exact" or any(block.structural_zeros is not None for block in blocks):
        raise TooExpensiveError("an exact count of these tables is out of reach")
    log10 = sum(log_count_estimate(block.rows, block.columns) for block in blocks) / math.log(10)
    return Count(
        method="analytic",
        guarantee="approximate",
        log10=log10,
        interval=None,
        algorithm="a formula",
        reason="An exact count would take too long.",
    )
