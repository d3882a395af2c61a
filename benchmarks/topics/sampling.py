"""Uniform samplers, chains and the volume test, and ``ct.sample`` beside SciPy."""

import functools

import numpy as np
from scipy import stats

import crosstally as ct
from benchmarks.harness import best_seconds, duration, heading, ratio, row

HAIR_EYE = ct.example("hair-eye")


def random_margins(height, width, total):
    rng = np.random.default_rng([height, width])
    return ct.Margins(*(rng.multinomial(total, rng.dirichlet([5] * k)) for k in (height, width)))


def name(margins):
    return "{}x{}, N={:.3g}".format(*margins.shape, margins.total)


def timed_sample(margins, size, **options):
    """The result, and the seconds of the whole call on one thread."""
    call = functools.partial(ct.sample, margins, size, rng=0, workers=1, **options)
    return call(), best_seconds(call, budget=0.2)


def uniform_draws():
    heading("Uniform tables, one thread, set-up included", "margins", "size", "method", "a table")
    for margins, size, method in [
        (HAIR_EYE.margins, 10**6, "auto"),
        (random_margins(2, 20, 10**4), 10**5, "auto"),
        (random_margins(2, 200, 10**9), 10**4, "auto"),
        (random_margins(2, 20, 10**4), 10**3, "cftp"),
        (random_margins(5, 5, 10**12), 10**5, "auto"),
        (ct.example("enrolment").margins, 10**4, "auto"),
        (random_margins(10, 10, 30), 10**4, "auto"),
        (random_margins(20, 20, 2000), 10**3, "auto"),
        (random_margins(300, 300, 1000), 100, "auto"),
    ]:
        draws, seconds = timed_sample(margins, size, distribution="uniform", method=method)
        how = f"{draws.method} ({draws.guarantee})"
        row(name(margins), f"{size:,}", how, duration(seconds / size))


def chain_steps():
    heading("Chains, one thread", "margins", "chain", "a step, many chains", "a step, one chain")
    for margins in random_margins(2, 20, 10**4), random_margins(2, 20, 10**12), HAIR_EYE.margins:
        draws, seconds = timed_sample(margins, 10**5, distribution="uniform", method="heat-bath")
        steps = 10**7
        one = best_seconds(functools.partial(ct.run_chain, draws.tables[0], steps, every=steps))
        row(
            name(margins),
            draws.method,
            duration(seconds / draws.size / draws.steps),
            duration(one / steps),
        )


def scipy_draws(margins, size):
    return stats.random_table(margins.rows, margins.columns).rvs(size, random_state=0)


def hypergeometric_draws():
    heading("ct.sample, hypergeometric, one thread", "margins", "size", "ours", "SciPy", "ratio")
    cases = [(HAIR_EYE.margins, size) for size in (1, 1000, 10**5)]
    cases += [(random_margins(5, 5, 10**power), 50_000) for power in (6, 9, 12)]
    for margins, size in cases:
        ours = timed_sample(margins, size, distribution="hypergeometric")[1] / size
        peer = "not run"  # SciPy's cost grows with the total, and at 1e12 it hangs
        if margins.total <= 10**9:
            few = size if margins.total <= 10**6 else 1000
            peer = best_seconds(functools.partial(scipy_draws, margins, few)) / few
        row(name(margins), f"{size:,}", duration(ours), duration(peer), ratio(peer, ours))


def volume_tests():
    heading("Volume test, one thread", "table", "method", "tables", "p", "time")
    galton = ct.Table([[8, 14, 28], [20, 61, 23], [18, 24, 9]])
    for table, method in (galton, "auto"), (HAIR_EYE, "auto"), (HAIR_EYE, "heat-bath"):
        call = functools.partial(ct.volume_test, table, method=method, rng=0, workers=1)
        test = call()
        share = f"{test.pvalue:.4f} +- {test.stderr:.4f}"
        tables = f"{test.draws or test.tables:,}"
        row(name(table.margins), test.method, tables, share, duration(best_seconds(call)))


def run():
    uniform_draws()
    chain_steps()
    hypergeometric_draws()
    volume_tests()
