import numpy as np
import pytest

import crosstally as ct
from crosstally.inference.exact.engine import exact_log_pvalue
from crosstally.inference.listing import MOST_TABLES, listing_sizes
from crosstally.models.statistics import bind_statistic
from crosstally.run import Run
from tests.inference.twins import listed_pvalue
from tests.naive import every_table

CASES = [
    *((name, "two-sided") for name in ("pearson", "g", "fisher", "trend")),
    ("trend", "less"),
    ("trend", "greater"),
]


@pytest.mark.parametrize(("statistic", "alternative"), CASES)
@pytest.mark.parametrize("shape", [(2, 3), (5, 2), (3, 3), (4, 3)])
def test_equals_rational_arithmetic(shape, statistic, alternative):
    tables = np.random.default_rng(1).poisson(9 / np.prod(shape), size=(12, *shape))
    assert (listing_sizes(tables) <= MOST_TABLES).all()
    tests = ct.independence_tests(tables, statistic=statistic, alternative=alternative)
    wanted = [listed_pvalue(table, statistic, alternative) for table in tables]
    assert tests.pvalues == pytest.approx(wanted, rel=1e-12)


def test_the_size_is_a_bound():
    for table in np.random.default_rng(2).poisson(1.2, size=(10, 3, 3)):
        assert listing_sizes(table[None]) > len(list(every_table(table.sum(1), table.sum(0)))) - 0.5


@pytest.mark.parametrize(("statistic", "alternative"), CASES)
@pytest.mark.parametrize(
    "table",
    [[[0, 0, 9000], [50, 50, 0]], [[40, 50, 60], [60, 50, 40]], [[3000, 9, 2], [6000, 1, 7]]],
)
def test_agrees_with_the_engine_on_larger_totals(table, statistic, alternative):
    table = np.array(table)
    assert listing_sizes(table[None]) <= MOST_TABLES
    test = ct.independence_test(table, statistic=statistic, alternative=alternative)
    bound = bind_statistic(statistic, table, alternative=alternative)
    engine = exact_log_pvalue(table, bound, Run(), alternative=alternative)
    assert test.log10_pvalue * np.log(10) == pytest.approx(engine, abs=1e-9)
    assert test.statistic == pytest.approx(
        -bound.observed if alternative == "less" else bound.observed
    )
