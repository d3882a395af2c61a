import math

import numpy as np
import pytest
from hypothesis import given

import crosstally as ct
from crosstally.counting.exact import plans
from crosstally.lattice.blocks import split
from crosstally.run import Run
from tests.counting.cases import number_of_tables, small_margins
from tests.counting.known import COUNTS


def counts_by_algorithm(block, seconds=0.2):
    cheap = [plan for plan in plans(block, 10) if plan.seconds < seconds]
    return [plan.count(Run(workers=1)) for plan in cheap]


@pytest.mark.parametrize("name", [name for name in COUNTS if "Ragusan" not in name])
def test_known_counts(name):
    margins, truth = COUNTS[name]
    found = ct.count(margins, method="exact")
    assert (found.value, found.guarantee) == (truth, "exact")
    assert found.interval == (math.log10(truth), math.log10(truth))


@given(small_margins() | small_margins(zeros=True))
def test_every_algorithm_agrees_with_enumeration(margins):
    assert ct.count(margins).value == number_of_tables(margins)
    for block in split(margins) or []:
        found = counts_by_algorithm(block)
        assert len(found) >= 3
        assert set(found) == {number_of_tables(block)}


@pytest.mark.parametrize(
    ("shape", "mean", "zeros"),
    [
        ((2, 9), 40, 0),
        ((2, 9), 10**13, 0),
        ((2, 130), 4, 0),
        ((3, 7), 9, 0),
        ((3, 40), 2, 0),
        ((4, 5), 4, 0.2),
        ((5, 5), 2, 0.2),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_algorithms_agree_beyond_enumeration(shape, mean, zeros, seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(shape) < zeros
    table = ct.Table(rng.integers(1, 2 * mean, shape) * ~mask, structural_zeros=mask)
    (block,) = split(table.margins)
    first, *others = counts_by_algorithm(block)
    assert set(others) == {first}
