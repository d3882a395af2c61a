"""Choosing the cheapest way to count exactly."""

import functools
import math
from collections.abc import Iterator

from crosstally.counting.plan import Plan, count_by_primes
from crosstally.counting.three_rows import plan_three_rows
from crosstally.counting.two_rows import plan_dense, plan_sparse
from crosstally.counting.vertices import plan_vertices
from crosstally.lattice import partitions
from crosstally.lattice.formulas import log_upper_bound
from crosstally.lattice.modular import prime_count
from crosstally.table import Margins

_NEGLIGIBLE_SECONDS = 1e-3  # looking further would cost as much as it could save


def cheapest_plan(block: Margins, budget: float) -> Plan | None:
    """The plan with the least estimated work, or None if none is within ``budget`` seconds."""
    best = None
    for plan in plans(block, budget):
        if plan.seconds <= budget:
            best, budget = plan, plan.seconds
        if budget < _NEGLIGIBLE_SECONDS:
            break
    return best


def plans(block: Margins, budget: float) -> Iterator[Plan]:
    """Every way to count one of ``blocks.split`` that fits in memory."""
    if block.shape[0] > block.shape[1]:
        block = block.transposed()
    if block.shape == (2, 2):
        smallest = int(min(*block.rows, *block.columns))
        yield Plan("the 2x2 formula", 0.0, lambda run: smallest + 1)
    if len(block.rows) == 2:
        yield from filter(None, (plan_sparse(block), plan_dense(block)))
    if vertices := plan_vertices(block, budget):
        yield vertices
    if len(block.rows) == 3 and block.structural_zeros is None:
        yield from filter(None, [plan_three_rows(block)])
    yield from filter(None, map(_plan_partitions, (block, block.transposed())))


def _plan_partitions(margins: Margins) -> Plan | None:
    work = partitions.sweep_work(margins)
    if math.isinf(work.states):
        return None
    log_bound, bits = log_upper_bound(margins.rows, margins.columns), partitions.prime_bits(margins)
    seconds = prime_count(log_bound, bits) * (work.seconds + 3e-4 + margins.total * 2e-7)
    count = functools.partial(
        count_by_primes, partitions.count_modulo, margins, log_bound, bits, 8 * work.states
    )
    return Plan("dynamic programming over partitions", seconds, count)
