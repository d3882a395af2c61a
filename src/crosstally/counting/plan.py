"""What the exact counters share: their offer to the planner, and work that is split by primes."""

from collections.abc import Callable
from typing import NamedTuple

from crosstally.lattice.modular import combine, primes
from crosstally.run import Run
from crosstally.table import Margins

_MEMORY_BYTES = 1.6e9

CountModulo = Callable[[Margins, int], int]


class Plan(NamedTuple):
    algorithm: str
    seconds: float  # estimated from the margins alone, for one core of about 3 GHz
    count: Callable[[Run], int]


def count_by_primes(
    task: CountModulo, margins: Margins, log_bound: float, bits: int, task_bytes: float, run: Run
) -> int:
    """Run ``task(margins, prime)`` for enough primes, and only as many at once as memory allows."""
    moduli = primes(log_bound, bits)
    pieces = min(len(moduli), max(1, int(_MEMORY_BYTES / task_bytes)))
    groups = [moduli[start::pieces] for start in range(pieces)]
    residues = run.map(_each_prime, [(task, margins, group) for group in groups], label="primes")
    return combine(
        [residue for group in residues for residue in group],
        [prime for group in groups for prime in group],
    )


def _each_prime(task: CountModulo, margins: Margins, moduli: list[int]) -> list[int]:
    return [task(margins, prime) for prime in moduli]
