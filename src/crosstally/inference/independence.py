"""The test of independence, and its choice of method."""

import dataclasses
import warnings
from collections.abc import Callable
from concurrent.futures import Executor

from numpy.typing import ArrayLike

from crosstally.errors import NotConvergedError, TooExpensiveError
from crosstally.inference.asymptotic import asymptotic_log_pvalue, chi_square_statistic
from crosstally.inference.options import CHI_SQUARE_STATISTICS, Options
from crosstally.inference.outcome import IndependenceTest
from crosstally.inference.question import Question
from crosstally.run import Progress, Rng, Run
from crosstally.table import IntArray, Table, TableLike, as_table

# Estimated seconds on one core for a simulation whose size the caller has left open.
_ASKED_SECONDS, _AUTO_SECONDS = 3.0, 0.4
_LEAST_EXPECTED = 5
_LEAST_HITS = 10


def independence_test(
    table: TableLike,
    *,
    statistic: str | Callable[[IntArray], ArrayLike] = "pearson",
    method: str = "auto",
    draws: int | None = None,
    alternative: str = "two-sided",
    correction: bool = False,
    row_scores: ArrayLike | None = None,
    column_scores: ArrayLike | None = None,
    rng: Rng = None,
    workers: int | None = None,
    executor: Executor | None = None,
    time_limit: float | None = None,
    progress: Progress = False,
) -> IndependenceTest:
    """Test whether rows and columns are independent; with structural zeros, quasi-independent.

    Args:
        table: Counts, as a ``Table``, an array or a data frame. Empty lines are set aside.
        statistic: "pearson", "g", "fisher", "trend", or a function from a batch of tables of
            shape (k, m, n) to k numbers, of which the large ones count as extreme.
        method: "exact", "asymptotic", "monte-carlo", or "tail" for p-values far below 1 / draws.
            "auto" is exact where that is cheap; else asymptotic if every expected count is at
            least 5 (never for "fisher" or a function); else Monte Carlo, going on to "tail"
            when fewer than 10 draws are as extreme as the table.
        draws: How many tables to simulate. Monte Carlo takes 100,000 by default, and fewer on
            large tables; "tail" takes enough for an error of a few percent.
        alternative: "greater" or "less" for a one-sided test of a 2x2 table's odds ratio, or of
            the trend.
        correction: Yates's continuity correction, for the asymptotic Pearson test of a 2x2 table.
        row_scores, column_scores: The scores of the trend test; 1, 2, 3, ... by default.
        rng: A seed or a NumPy Generator. The result's ``seed`` replays a simulation.
        workers, executor: Threads to use (all cores by default), or an executor to run on.
        time_limit: Raise ``TimeLimitError`` after this many seconds.
        progress: Show a progress bar.

    >>> test = independence_test([[82, 86, 86], [4, 0, 0]], statistic="fisher")
    >>> round(test.pvalue, 4), test.guarantee
    (0.0353, 'exact')

    References:
        Agresti (2013), Categorical Data Analysis, 3rd edition, chapter 3.
        Phipson and Smyth (2010), Permutation p-values should never be zero.
    """
    options = Options(
        statistic=statistic,
        method=method,
        draws=draws,
        alternative=alternative,
        correction=correction,
        row_scores=row_scores,
        column_scores=column_scores,
    )
    run = Run(rng, workers, executor, time_limit, progress)
    question = Question(as_table(table), options)
    if question.notes and not isinstance(table, Table):
        warnings.warn(question.notes[0], stacklevel=2)
    return answer(question, run)


def answer(question: Question, run: Run) -> IndependenceTest:
    method = question.options.method
    if question.df == 0:
        return _certain(question)
    if method == "asymptotic":
        return _asymptotic(question)
    if method == "exact":
        return _exact(question, run, cheap=False)
    if method == "auto":
        test, reason = _auto(question, run)
        return dataclasses.replace(test, reason=reason)
    # Only simulation and exact sums import Numba.
    from crosstally.inference.monte_carlo import monte_carlo_test
    from crosstally.inference.tail import THOROUGH, tail_test

    if method == "tail":
        return tail_test(question, run, THOROUGH, question.options.draws)
    return monte_carlo_test(question, run, _ASKED_SECONDS)


def _auto(question: Question, run: Run) -> tuple[IndependenceTest, str]:
    if question.fractional:
        return _asymptotic(question), "Fractional cells allow only the asymptotic test."
    if question.options.correction:
        return _asymptotic(question), "Yates's correction belongs to the asymptotic test."
    if question.options.custom:
        return _simulate(question, run, "Your own statistic can only be simulated")
    if question.zeros is not None:
        why = "Structural zeros rule out the exact test"
    else:
        try:
            return _exact(question, run, cheap=True), "The exact test is cheap for this table."
        except TooExpensiveError:
            why = "The exact test would be slow"
    if question.options.name not in CHI_SQUARE_STATISTICS:
        return _simulate(question, run, f"{why}, and Fisher's test has no asymptotic form")
    # Rounding must not push an expected count of exactly 5 under the line.
    if question.min_expected >= _LEAST_EXPECTED - 1e-9:
        reason = f"{why}, and every expected count is at least {_LEAST_EXPECTED}."
        return _asymptotic(question), reason
    why += f", and an expected count is below {_LEAST_EXPECTED} ({question.min_expected:.3g})"
    return _simulate(question, run, why)


def _simulate(question: Question, run: Run, why: str) -> tuple[IndependenceTest, str]:
    from crosstally.inference.monte_carlo import monte_carlo_test
    from crosstally.inference.tail import QUICK, tail_test

    test = monte_carlo_test(question, run, _AUTO_SECONDS)
    if (test.hits or 0) >= _LEAST_HITS or question.zeros is not None:
        return test, f"{why}."
    why += f". Only {test.hits} of {test.draws:,} plain draws were as extreme"
    try:
        tail = tail_test(question, run, QUICK, None)
    except (TooExpensiveError, NotConvergedError):
        return test, f"{why}; a quick search of the tail did not reach further."
    return dataclasses.replace(tail, histogram=test.histogram), f"{why}, so the tail was simulated."


def _certain(question: Question) -> IndependenceTest:
    return question.answer(
        method="exact",
        guarantee="exact",
        reason="No table with these margins differs from this one, as the statistic sees it.",
        statistic=question.observed if question.options.custom else 0.0,
        log_pvalue=0.0,
        stderr=0.0,
    )


def _asymptotic(question: Question) -> IndependenceTest:
    counts, options = question.counts, question.options
    statistic = chi_square_statistic(counts, question.expected, question.scores, options)
    return question.answer(
        method="asymptotic",
        guarantee="approximate",
        statistic=float(statistic),
        log_pvalue=float(asymptotic_log_pvalue(statistic, question.df, counts, options)),
    )


def _exact(question: Question, run: Run, cheap: bool) -> IndependenceTest:
    if question.two_by_two:
        from crosstally.inference.two_by_two import exact_two_by_two

        statistics, logs = exact_two_by_two(
            question.counts[None], question.scores, question.options, run
        )
        statistic, log_pvalue = float(statistics[0]), float(logs[0])
    else:
        from crosstally.inference.exact.engine import CHEAP_WORK, DEFAULT_WORK, exact_log_pvalue

        statistic = question.observed
        log_pvalue = exact_log_pvalue(
            question.counts,
            question.statistic,
            run,
            alternative=question.options.alternative,
            max_work=CHEAP_WORK if cheap else DEFAULT_WORK,
        )
    return question.answer(
        method="exact", guarantee="exact", statistic=statistic, log_pvalue=log_pvalue, stderr=0.0
    )
