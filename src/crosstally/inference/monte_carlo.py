"""Monte Carlo p-values from independent draws, in flat memory."""

import math

import numpy as np
from scipy import special

from crosstally.inference.histogram import Histogram, add_histograms, histogram_of
from crosstally.inference.outcome import CONFIDENCE, IndependenceTest
from crosstally.inference.question import Question
from crosstally.models.statistics import Statistic
from crosstally.run import Run, checkpoint
from crosstally.sampling.hypergeometric import batch_size, draw_hypergeometric, table_seconds
from crosstally.table import Margins

_MOST_DRAWS, _FEWEST_DRAWS = 100_000, 99
_STATISTIC_SECONDS = 2e-9  # a cell
_JOBS, _MOST_BATCHES = 32, 32  # long runs join batches into jobs, which spares an executor


def affordable_draws(margins: Margins, seconds: float) -> int:
    """The default number of draws: fewer where they would take longer than this on one core."""
    each = table_seconds(margins) + _STATISTIC_SECONDS * math.prod(margins.shape)
    return max(_FEWEST_DRAWS, min(_MOST_DRAWS, int(float(f"{seconds / each:.1g}"))))


def monte_carlo_test(question: Question, run: Run, seconds: float) -> IndependenceTest:
    margins = question.margins
    draws = question.options.draws or affordable_draws(margins, seconds)
    batch = batch_size(margins)
    job = batch * max(1, min(_MOST_BATCHES, draws // (batch * _JOBS)))
    hits, histogram = 0, None
    for more, part in run.simulate(
        _count_hits, margins, question.statistic, draws=draws, batch=job, label="Monte Carlo"
    ):
        hits, histogram = hits + more, add_histograms(histogram, part)
    if histogram is not None and question.options.alternative == "less":
        histogram = histogram.mirrored()
    pvalue, share = (hits + 1) / (draws + 1), (hits + 1) / (draws + 2)
    low, high = _clopper_pearson(hits, draws)
    return question.answer(
        method="monte-carlo",
        guarantee="empirical",
        seed=run.seed,
        statistic=question.observed,
        pvalue=pvalue,
        log_pvalue=math.log(pvalue),
        stderr=math.sqrt(share * (1 - share) / draws),
        interval=(low, high),
        log10_interval=(math.log10(low) if low else -math.inf, math.log10(high)),
        draws=draws,
        hits=hits,
        histogram=histogram,
    )


def _count_hits(
    margins: Margins, statistic: Statistic, size: int, seed: np.random.SeedSequence
) -> tuple[int, Histogram | None]:
    batch = batch_size(margins)
    hits, values = 0, []
    for start in range(0, size, batch):
        checkpoint()
        child = np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, start))
        values.append(
            statistic.evaluate(draw_hypergeometric(margins, min(batch, size - start), child))
        )
        hits += statistic.count_at_least(values[-1])
    return hits, histogram_of(np.concatenate(values))


def _clopper_pearson(hits: int, draws: int) -> tuple[float, float]:
    tail = (1 - CONFIDENCE) / 2
    low = special.betaincinv(hits, draws - hits + 1, tail) if hits > 0 else 0.0
    high = special.betaincinv(hits + 1, draws - hits, 1 - tail) if hits < draws else 1.0
    return float(low), float(high)
