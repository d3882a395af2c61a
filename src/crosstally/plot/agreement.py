"""A comparison of methods as cells by methods, under the one shading rule."""

from typing import NamedTuple, TypeAlias

import numpy as np

from crosstally.analysis import Analysis
from crosstally.errors import InputError
from crosstally.outliers.compare import OutlierComparison, compare_outliers
from crosstally.plot.shading import Shading, reversal_shading, shading_of
from crosstally.results import Result
from crosstally.table import Table, TableLike

Compared: TypeAlias = "TableLike | OutlierComparison | Analysis"

MAX_CELLS = 40


class Agreement(NamedTuple):
    table: Table
    shadings: dict[str, Shading]  # by method, those that control their errors first
    controlled: list[str]
    left_out: dict[str, str]
    cells: list[tuple[int, int]]  # the first few of those that some method flags
    flagged: int  # all of them


def agreement_of(source: Compared) -> Agreement:
    """An analysis keeps its own verdicts, so that nothing here can contradict it."""
    own = {}
    if isinstance(source, Analysis):
        if source.outliers is not None:
            own[source.outliers.method] = shading_of(source)
        if source.reversal is not None:
            own["reversal"] = reversal_shading(source)
        source = compare_outliers(source.table, rng=source.seed)
    elif not isinstance(source, Result):
        source = compare_outliers(source)
    if not isinstance(source, OutlierComparison):
        raise InputError(
            "this plot takes a table, or the result of compare_outliers or analyze; "
            f"got {type(source).__name__}"
        )
    shadings = {name: shading_of(found) for name, found in source.results.items()} | own
    controlled = [name for name, one in shadings.items() if one.verdict and one.verdict.error_rate]
    shadings = {name: shadings[name] for name in [*controlled, *shadings]}
    # A vote with error control outweighs all those without.
    votes = np.zeros(source.table.shape, dtype=np.int64)
    for name, shading in shadings.items():
        votes += shading.flagged * (len(shadings) if name in controlled else 1)
    flagged = np.argwhere(votes)
    first = flagged[np.argsort(-votes[votes > 0], kind="stable")[:MAX_CELLS]]
    cells = [(row, column) for row, column in first.tolist()]
    left_out = {name: why for name, why in source.left_out.items() if name not in own}
    return Agreement(source.table, shadings, controlled, left_out, cells, len(flagged))
