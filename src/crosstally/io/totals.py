"""Totals: recognised, checked against the cells, and never taken as data."""

from collections.abc import Sequence

import numpy as np

from crosstally.errors import InputError
from crosstally.io.cells import is_total, quoted
from crosstally.io.options import Options, flag
from crosstally.table import BoolArray, FloatArray

_SIDES = ("row", "column")


def find_body(
    values: FloatArray, rows: Sequence[str], columns: Sequence[str], options: Options
) -> tuple[list[int], list[int], list[str]]:
    """The rows and the columns that are data, and notes on those that are totals."""
    labels = rows, columns
    totals = [_total_lines(labels[axis], _SIDES[axis], options) for axis in (0, 1)]
    body = [sorted(set(range(len(labels[axis]))) - set(totals[axis])) for axis in (0, 1)]
    if not all(body):
        raise InputError(f"there are only totals; if they are data, pass {flag('totals', 'none')}")
    # Faulty cells get their own messages later, which say more than a sum that is off.
    fractional = (np.nan_to_num(values, posinf=0, neginf=0) % 1).any()
    if np.isinf(values).any() or (values < 0).any() or (fractional and not options.fractional):
        return body[0], body[1], []
    tolerance = 2e-3 if fractional else 0  # printed fractions are rounded
    _check_sums(values, labels, totals, body, tolerance)
    if options.totals is None:
        _ask_about_unlabelled(values[np.ix_(*body)], labels, totals, tolerance)
    notes = [
        f"dropped the {_SIDES[axis]} of totals {quoted([labels[axis][at]])}, which adds up"
        for axis in (0, 1)
        for at in totals[axis]
    ]
    return body[0], body[1], notes


def _total_lines(labels: Sequence[str], side: str, options: Options) -> list[int]:
    if options.totals == "none":
        return []
    found = [at for at, label in enumerate(labels) if is_total(label)]
    return [len(labels) - 1] if options.totals in (side, "both") else found


def _differ(stated: FloatArray, sums: FloatArray, tolerance: float) -> BoolArray:
    return np.asarray(np.abs(stated - sums) > tolerance * sums)  # False where the total is blank


def _check_sums(
    values: FloatArray,
    labels: Sequence[Sequence[str]],
    totals: list[list[int]],
    body: list[list[int]],
    tolerance: float,
) -> None:
    # For each side, the lines whose totals fail: (line, its total's line, stated, actual).
    faults: list[list[tuple[int, int, float, float]]] = [[], []]
    for axis, lines in enumerate((values, values.T)):
        for total in totals[1 - axis]:
            stated, sums = lines[:, total], np.nansum(lines[:, body[1 - axis]], axis=1)
            sums[totals[axis]] = np.nansum(values[np.ix_(*body)])
            wrong = np.flatnonzero(_differ(stated, sums, tolerance)).tolist()
            faults[axis] += [(at, total, stated[at], sums[at]) for at in wrong]
    inner = [[fault for fault in faults[axis] if fault[0] not in totals[axis]] for axis in (0, 1)]
    advice = f"Correct it, or pass {flag('totals', 'none')} if these are categories, not totals"
    if len(inner[0]) == len(inner[1]) == 1:
        (row, _, stated_sum, row_sum), (column, _, other_stated, column_sum) = *inner[0], *inner[1]
        cell = np.nan_to_num(values[row, column])
        holds = "is blank" if np.isnan(values[row, column]) else f"holds {cell:.15g}"
        if np.isclose(row_sum - stated_sum, column_sum - other_stated):
            raise InputError(
                f"row {labels[0][row]}, column {labels[1][column]} {holds}, but the "
                f"totals of its row and its column both imply {cell - row_sum + stated_sum:.15g}. "
                f"{advice}"
            )
    for axis, found in [*enumerate(inner), *enumerate(faults)]:
        for line, total, stated_sum, actual in found:
            row, column = (line, total) if axis == 0 else (total, line)
            raise InputError(
                f"the total in row {labels[0][row]}, column {labels[1][column]} is "
                f"{stated_sum:.15g}, but its cells add up to {actual:.15g}. {advice}"
            )


def _ask_about_unlabelled(
    values: FloatArray, labels: Sequence[Sequence[str]], totals: list[list[int]], tolerance: float
) -> None:
    suspects = []
    for axis, lines in enumerate((np.nan_to_num(values), np.nan_to_num(values.T))):
        if not totals[axis] and len(lines) > 2 and lines[-1].any():
            stated = (values, values.T)[axis][-1]
            # Only the corner of the totals is ever left blank.
            stated = np.append(lines[-1, :-1], stated[-1]) if lines[-1, :-1].any() else lines[-1]
            if not _differ(stated, lines[:-1].sum(axis=0), tolerance).any():
                suspects.append(axis)
    if suspects:
        which = " and ".join(f"last {_SIDES[at]} ({quoted(labels[at][-1:])})" for at in suspects)
        both = len(suspects) == 2
        raise InputError(
            f"the {which} {'equal' if both else 'equals'} the sum of the others, and may hold "
            f"totals; pass {flag('totals', 'both' if both else _SIDES[suspects[0]])} to drop "
            f"totals, or {flag('totals', 'none')} if all of it is data"
        )
    names = [label.casefold() for label in labels[1]]
    named_as_size = names[-1] == "n" and "y" not in names and len(names) > 1 and not totals[1]
    if named_as_size and (values[:, :-1] <= values[:, -1:]).all():
        raise InputError(
            f"the last column, {labels[1][-1]!r}, may hold the size of each group, which is no "
            f"category; give one count for each category, or pass {flag('totals', 'none')}"
        )
