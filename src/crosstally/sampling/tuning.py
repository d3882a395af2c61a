"""Running a chain that has no proof until its diagnostics pass, and drawing from it then."""

import math

import numpy as np

from crosstally.errors import NotConvergedError, TooExpensiveError
from crosstally.run import Run, checkpoint
from crosstally.sampling.base import Sampler, with_empty_lines
from crosstally.sampling.chains import Chain
from crosstally.sampling.diagnostics import Diagnostics, diagnose
from crosstally.streams import new_streams
from crosstally.table import FloatArray, IntArray

TUNING_SECONDS = 120.0

_CHAINS, _BURN_IN, _RECORDS = 8, 16, 128
_WATCHED_CELLS, _CONTRASTS = 64, 4
_HELD_CELLS = 2**19
_SHARED_SECONDS = 0.05  # a shorter trial is not worth sharing among workers
# Passing the diagnostics leaves at most this correlation between records. Draws are several
# records apart, which multiplies it by itself.
_RECORD_CORRELATION = 0.43


class TunedChain(Sampler):
    """Draws ``steps`` apart along chains that go on from where a passed trial ended."""

    guarantee = "empirical"
    independent = False

    def __init__(
        self, chain: Chain, starts: IntArray, steps: int, diagnostics: Diagnostics
    ) -> None:
        self.margins, self.method = chain.margins, chain.method
        self.chain, self.steps, self.diagnostics = chain, steps, diagnostics
        self.table_seconds = steps * chain.step_seconds + 2e-9 * starts[0].size
        self._starts = starts

    def draw(self, size: int, seed: np.random.SeedSequence) -> IntArray:
        streams = new_streams(seed)
        # A short batch takes few chains, since each first drops a record to forget its start.
        chains = min(_CHAINS, 1 + size // 8)
        starts = np.roll(self._starts, int(streams[0] % _CHAINS), axis=0)[:chains]
        path = self.chain.walk(starts, 1 + -(-size // chains), self.steps, streams)[1:]
        return with_empty_lines(path.reshape(-1, *self.chain.shape)[:size], self.margins)

    @property
    def batch(self) -> int:
        return max(super().batch, min(7, 2**22 // self._starts[0].size))


def tune(
    chain: Chain, run: Run, *, correlation: float = 0.01, max_seconds: float = TUNING_SECONDS
) -> TunedChain:
    """Space out the records of dispersed chains until they pass, within an estimated time."""
    spacing = math.ceil(chain.first_spacing())
    if trial_seconds(chain, spacing) > max_seconds:
        raise TooExpensiveError(
            f"the {chain.method} chain would need too long to show that it has mixed on these "
            f"margins; {_advice(chain)}"
        )
    tables, spent = _dispersed_starts(chain, run), 0.0
    while True:
        tables, diagnostics = _trial(chain, tables, spacing, run)
        if diagnostics.mixed:
            records = math.ceil(math.log(correlation) / math.log(_RECORD_CORRELATION))
            return TunedChain(chain, tables, records * spacing, diagnostics)
        spent += trial_seconds(chain, spacing)
        correlation_time = _CHAINS * _RECORDS / diagnostics.effective_size
        wanted = spacing * min(max(0.7 * correlation_time, 2), 4)
        affordable = (max_seconds - spent) / trial_seconds(chain, spacing) * spacing
        if affordable < 2 * spacing:
            raise NotConvergedError(
                f"the {chain.method} chain has not mixed: {diagnostics}; {_advice(chain)}"
            )
        spacing = math.ceil(min(wanted, affordable))


def check_spacing(chain: Chain, spacing: int, run: Run) -> Diagnostics:
    """One trial, at a spacing that the user chose."""
    return _trial(chain, _dispersed_starts(chain, run), spacing, run)[1]


def trial_seconds(chain: Chain, spacing: int) -> float:
    record = spacing * chain.step_seconds + 5e-9 * math.prod(chain.shape)
    return _CHAINS * (_BURN_IN + _RECORDS) * record


def _advice(chain: Chain) -> str:
    if chain.method in ("diaconis", "burnside"):
        return 'use method "heat-bath"'
    return "to take unchecked draws, sample with a number of steps"


def _dispersed_starts(chain: Chain, run: Run) -> IntArray:
    rng = np.random.default_rng(next(run.seeds()))
    starts = []
    for _ in range(_CHAINS):
        run.check()
        starts.append(chain.dispersed_start(rng))
    return np.array(starts)


def _trial(chain: Chain, tables: IntArray, spacing: int, run: Run) -> tuple[IntArray, Diagnostics]:
    groups = np.split(tables, 1 if trial_seconds(chain, spacing) < _SHARED_SECONDS else 4)
    jobs = [(chain, group, spacing, seed) for group, seed in zip(groups, run.seeds(), strict=False)]
    ends, traces = zip(*run.map(_trace, jobs, label="Checking the chain"), strict=True)
    return np.concatenate(ends), diagnose(np.concatenate(traces, axis=1), spacing)


def _trace(
    chain: Chain, tables: IntArray, spacing: int, seed: np.random.SeedSequence
) -> tuple[IntArray, FloatArray]:
    """Where the chains end, and what was watched on the way.

    That is the cells of the largest lines, which are the slowest when margins are uneven; a spread
    of the others; contrasts between halves of the table; and Pearson's statistic.
    """
    margins, streams = chain.margins.occupied(), new_streams(seed)
    expected = np.outer(margins.rows / max(margins.total, 1), margins.columns).ravel()
    order = np.argsort(-expected, kind="stable")
    spread = np.linspace(0, len(order) - 1, _WATCHED_CELLS // 2).astype(np.int64)
    cells = np.union1d(order[: _WATCHED_CELLS // 2], order[spread])
    rng = np.random.default_rng(0)
    halves = [np.outer(*(rng.integers(2, size=k) for k in chain.shape)) for _ in range(_CONTRASTS)]
    contrasts = np.array(halves, dtype=np.float64).reshape(_CONTRASTS, -1).T
    weights = 1 / np.maximum(expected, 1e-300)
    tables = chain.walk(tables, 1, _BURN_IN * spacing, streams)[0]
    traces, held = [], max(1, _HELD_CELLS // tables.size)
    for done in range(0, _RECORDS, held):
        checkpoint()
        path = chain.walk(tables, min(held, _RECORDS - done), spacing, streams)
        tables, counts = path[-1], path.reshape(len(path), len(tables), -1).astype(np.float64)
        # Single precision hides the rounding that would tell tied tables apart.
        pearson = ((counts - expected) ** 2 @ weights).astype(np.float32)
        if margins.structural_zeros is not None:
            pearson = (counts == 0).sum(axis=2)  # the misfit of the zeros would swamp it
        traces.append(np.dstack([counts[:, :, cells], counts @ contrasts, pearson]))
    return tables, np.concatenate(traces)
