"""``crosstally count``."""

from typing import Annotated, Literal

from cyclopts import Parameter

import crosstally as ct
from crosstally.cli.printing import OutputFlags, protect_input
from crosstally.cli.reading import MarginFlags, OptionalFile, ReadFlags
from crosstally.cli.running import RunFlags

_MARGINS, _READ, _RUN, _OUTPUT = MarginFlags(), ReadFlags(), RunFlags(), OutputFlags()


def count_command(
    file: OptionalFile = None,
    /,
    *,
    method: Annotated[
        Literal["auto", "exact", "fpras", "importance", "analytic"],
        Parameter(help="auto takes the first of exact, importance and analytic that is quick."),
    ] = "auto",
    rel_error: Annotated[float, Parameter(help="The relative error of an estimate.")] = 0.05,
    confidence: Annotated[float, Parameter(help="The chance of being within it.")] = 0.95,
    epsilon: Annotated[float | None, Parameter(help="fpras: another name for --rel-error.")] = None,
    delta: Annotated[float | None, Parameter(help="fpras: 1 minus the confidence.")] = None,
    sampler: Annotated[
        Literal["auto", "exact", "heat-bath"] | None,
        Parameter(help="fpras: where its draws come from."),
    ] = None,
    formula: Annotated[
        Literal["barvinok-hartigan", "effective-columns", "diaconis-efron", "good"] | None,
        Parameter(help="analytic: which formula; the first is the most accurate."),
    ] = None,
    margins: MarginFlags = _MARGINS,
    reading: ReadFlags = _READ,
    running: RunFlags = _RUN,
    output: OutputFlags = _OUTPUT,
) -> None:
    """Count the tables that have the same row sums and column sums."""
    protect_input(file, output.output)
    source = margins.source(file, reading)
    with running.options() as options:
        result = ct.count(
            source,
            method=method,
            rel_error=rel_error,
            confidence=confidence,
            epsilon=epsilon,
            delta=delta,
            sampler=sampler,
            formula=formula,
            **options,
        )
    output.emit(result)
