"""Draws that give a valid test even if the chain behind them has not mixed."""

import numpy as np

from crosstally.inference.question import Question
from crosstally.sampling.base import Sampler, with_empty_lines, without_empty_lines
from crosstally.sampling.cycles import HypergeometricCycles
from crosstally.streams import new_streams
from crosstally.table import IntArray


class ExchangeableRuns(Sampler):
    """The parallel method of Besag and Clifford (1989).

    A reversible chain runs from the observed table to a hub, and as far again from the hub to each
    draw. Under the model, the observed table is then just one more such draw.
    """

    method = "besag-clifford"
    guarantee = "approximate"

    def __init__(self, question: Question, seconds: float, seed: np.random.SeedSequence) -> None:
        self.margins, self.table_seconds = question.margins, seconds
        self._chain = HypergeometricCycles(self.margins)
        self._steps = max(1, int(seconds / self._chain.step_seconds))
        observed = without_empty_lines(question.counts, self.margins)
        self._hub = self._chain.walk(observed[None], 1, self._steps, new_streams(seed))[0]

    def draw(self, size: int, seed: np.random.SeedSequence) -> IntArray:
        ends = self._chain.walk(self._hub.repeat(size, axis=0), 1, self._steps, new_streams(seed))
        return with_empty_lines(ends[0], self.margins)
