"""Choosing a sampler for the uniform law."""

from crosstally.sampling.base import OnlyTable, Sampler
from crosstally.sampling.bounds import proved_steps
from crosstally.sampling.chains import IndependentRuns
from crosstally.sampling.feasible import some_table
from crosstally.sampling.heat_bath import HeatBath
from crosstally.sampling.proposals import rejection_sampler
from crosstally.table import Margins

_TWO_ROW_SECONDS = 60.0


def exact_uniform_sampler(margins: Margins, max_seconds: float = 1e-3) -> Sampler | None:
    """A sampler of exactly uniform tables, or None if a table would cost over ``max_seconds``.

    Two rows or two columns are always within reach.
    """
    lines = min(margins.occupied().shape)
    if lines == 1:
        return OnlyTable(margins, some_table(margins))
    return rejection_sampler(margins, _TWO_ROW_SECONDS if lines == 2 else max_seconds)


def proved_heat_bath(margins: Margins, epsilon: float) -> IndependentRuns:
    """Independent draws within ``epsilon`` of uniform, for two rows or two columns."""
    steps = proved_steps("heat-bath", margins, epsilon)
    return IndependentRuns(HeatBath(margins), steps, "proved")
