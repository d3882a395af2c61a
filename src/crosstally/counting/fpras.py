"""Dyer and Greenhill's randomised approximation scheme, for any number of rows.

The tables whose cell (i, j) holds t or more match, one to one, those whose row sum i and column sum
j are lower by t. So the count is that smaller count divided by their share, which draws estimate.
Stages of this kind empty all columns but two, and the rest is counted exactly.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy.special import digamma

from crosstally.counting.error_budget import Budget, error_budget
from crosstally.counting.exact import exact_plan
from crosstally.counting.result import Count, Stage, estimated_count, exact_count
from crosstally.errors import TooExpensiveError
from crosstally.lattice.blocks import allowed_cells, split
from crosstally.run import Run, checkpoint
from crosstally.sampling.base import Sampler
from crosstally.sampling.bounds import has_proof
from crosstally.sampling.chains import IndependentRuns
from crosstally.sampling.heat_bath import HeatBath
from crosstally.sampling.uniform import exact_uniform_sampler, proved_heat_bath
from crosstally.table import IntArray, Margins
from crosstally.text import plural

_MAX_SECONDS = 24 * 3600.0
_JOB_SECONDS = 0.5


def fpras_count(margins: Margins, epsilon: float, delta: float, sampler: str, run: Run) -> Count:
    """Estimate the count of margins that have a table, within a factor 1 + epsilon."""
    height, width = margins.occupied().shape
    if height > width:
        turned = fpras_count(margins.transposed(), epsilon, delta, sampler, run)
        stages = (dataclasses.replace(s, row=s.column, column=s.row) for s in turned.stages)
        return dataclasses.replace(turned, stages=tuple(stages))
    cuts = _cuts(margins) if height > 1 else []
    if not cuts:
        exact = exact_count(_count_rest(margins, run), "counting at once, as no stage is needed")
        return dataclasses.replace(exact, method="fpras")
    budget = error_budget(len(cuts), height, epsilon, delta)
    reduction = _Reduction(margins, sampler, budget, run)
    parts = reduction.jobs_a_stage(len(cuts))
    jobs = reduction.jobs(cuts, parts)
    by_job = list(run.map(_draws_until, jobs, label="stages", total=parts * len(cuts)))
    draws = np.reshape(by_job, (len(cuts), parts)).sum(axis=1)
    # With a unit exponential for each draw, share * wait is exactly Gamma(hits), for any share.
    waits = np.random.default_rng(next(run.seeds())).gamma(draws)
    log_shares = digamma(budget.hits) - np.log(waits)
    all_draws = (draws + budget.pilot_draws).tolist()
    steps = sum(a * b for a, b in zip(all_draws, reduction.steps, strict=True))
    source = "the heat-bath chain" if steps else "exact draws"
    return estimated_count(
        math.log(_count_rest(reduction.margins, run)) - float(log_shares.sum()),
        math.log1p(epsilon),
        method="fpras",
        guarantee="proved" if reduction.proved else "empirical",
        algorithm=f"{plural(len(cuts), 'stage')} of Dyer and Greenhill's scheme on {source}",
        reason="" if reduction.proved else "No theorem gives this chain's mixing time.",
        confidence=1 - delta,
        draws=sum(all_draws),
        chain_steps=steps or None,
        stages=tuple(
            Stage(row=row, column=column, at_least=cut, share=budget.hits / used, draws=used)
            for row, (column, cut), used in zip(reduction.rows, cuts, draws.tolist(), strict=True)
        ),
        seed=run.seed,
    )


def _cuts(margins: Margins) -> list[tuple[int, int]]:
    """Each stage's column and t. Some row holds t or more of that column in every table."""
    heights = allowed_cells(margins)[margins.rows > 0].sum(axis=0).tolist()
    cuts = []
    for column in np.argsort(margins.columns, kind="stable")[:-2].tolist():
        left = int(margins.columns[column])
        while left:
            cuts.append((column, -(-left // heights[column])))
            left -= cuts[-1][1]
    return cuts


def _count_rest(margins: Margins, run: Run) -> int:
    return exact_plan(split(margins, run) or []).count(run)


class _Reduction:
    """The margins as the stages lower them. Pilots run here, and the long runs go out as jobs."""

    def __init__(self, margins: Margins, sampler: str, budget: Budget, run: Run) -> None:
        self.margins, self._choice, self._budget, self._run = margins, sampler, budget, run
        self.rows: list[int] = []  # by stage: the row that its pilot chose,
        self.steps: list[int] = []  # and the chain steps of one draw
        self.proved = True

    def jobs_a_stage(self, stages: int) -> int:
        height = np.count_nonzero(self.margins.rows)
        seconds = self._sampler().table_seconds * self._budget.hits * height
        # Later stages have fewer columns, and cost less.
        if stages * seconds / 3 > _MAX_SECONDS:
            raise TooExpensiveError(
                f"the approximation scheme would take some {stages * seconds / 3 / 86400:.2g} days "
                'of one core here; use method "importance", or a larger epsilon'
            )
        return min(math.ceil(seconds / _JOB_SECONDS), self._budget.hits)

    def jobs(self, cuts: list[tuple[int, int]], parts: int) -> Iterator[tuple[object, ...]]:
        seeds = self._run.seeds()
        edges = [self._budget.hits * part // parts for part in range(parts + 1)]
        for column, cut in cuts:
            sampler = self._sampler()
            self.proved &= sampler.guarantee != "empirical"
            self.steps.append(sampler.steps if isinstance(sampler, IndependentRuns) else 0)
            # The sampler's tables have no empty lines.
            place = int(np.count_nonzero(self.margins.columns[:column]))
            best = int(self._pilot(sampler, place, cut, seeds).argmax())
            for start, stop in itertools.pairwise(edges):
                yield sampler, (best, place), cut, stop - start, next(seeds)
            self._lower(int(np.flatnonzero(self.margins.rows)[best]), column, cut)

    def _pilot(
        self, sampler: Sampler, column: int, cut: int, seeds: Iterator[np.random.SeedSequence]
    ) -> IntArray:
        """How often each row holds the cut. These draws are used for nothing else."""
        hits = np.zeros(len(sampler.margins.rows), dtype=np.int64)
        for done in range(0, self._budget.pilot_draws, sampler.batch):
            self._run.check()
            tables = sampler.draw(min(sampler.batch, self._budget.pilot_draws - done), next(seeds))
            hits += (tables[:, :, column] >= cut).sum(axis=0)
        return hits

    def _lower(self, row: int, column: int, cut: int) -> None:
        rows, columns = self.margins.rows.copy(), self.margins.columns.copy()
        rows[row] -= cut
        columns[column] -= cut
        self.rows.append(row)
        self.margins = Margins(rows, columns, structural_zeros=self.margins.structural_zeros)

    def _sampler(self) -> Sampler:
        margins, distance = self.margins.occupied(), self._budget.distance
        if self._choice != "heat-bath" and (exact := exact_uniform_sampler(margins)):
            return exact
        if self._choice == "exact" or margins.structural_zeros is not None:
            raise TooExpensiveError(
                'no such sampler is within reach for these margins; use method "importance"'
            )
        if has_proof(margins):
            return proved_heat_bath(margins, distance)
        blocks = math.prod(math.comb(lines, 2) for lines in margins.shape)
        steps = math.ceil(blocks * math.log(margins.total / distance))
        return IndependentRuns(HeatBath(margins), steps)


def _draws_until(
    sampler: Sampler, cell: tuple[int, int], cut: int, hits: int, seed: np.random.SeedSequence
) -> int:
    """The number of draws that it takes for a cell to reach the cut ``hits`` times."""
    draws = seen = 0
    for number in itertools.count():
        checkpoint()
        size = min(sampler.batch, (hits - seen) * (draws + 1) // (seen + 1) + 16)
        child = np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, number))
        found = np.flatnonzero(sampler.draw(size, child)[:, *cell] >= cut)
        if seen + len(found) >= hits:
            break
        draws, seen = draws + size, seen + len(found)
    return draws + int(found[hits - seen - 1]) + 1
