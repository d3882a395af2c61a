"""Whether any table has given margins and structural zeros, and one that does."""

import numpy as np

from crosstally.errors import InputError
from crosstally.run import checkpoint
from crosstally.sampling.base import allowed_cells
from crosstally.table import BoolArray, IntArray, Margins

_NAMED_LINES = 8


def some_table(
    margins: Margins, *, above: IntArray | None = None, rng: np.random.Generator | None = None
) -> IntArray:
    """A table with these margins, or an InputError that says why there is none.

    It tops up the partial table ``above``, greedily: in a random order if there is an ``rng``.
    """
    allowed = allowed_cells(margins)
    table = np.zeros(margins.shape, dtype=np.int64) if above is None else above.copy()
    rows, columns = margins.rows - table.sum(axis=1), margins.columns - table.sum(axis=0)
    if len(rows) <= len(columns):
        _pack(table, rows, columns, allowed, rng)
    else:
        _pack(table.T, columns, rows, allowed.T, rng)
    while rows.any():
        checkpoint()
        _augment(table, rows, columns, allowed, margins)
    return table


def _pack(
    table: IntArray,
    rows: IntArray,
    columns: IntArray,
    allowed: BoolArray,
    rng: np.random.Generator | None,
) -> None:
    """Let each row take all that it can, and leave in ``rows`` and ``columns`` what is lacking."""
    arrange = np.arange if rng is None else rng.permutation
    for row in arrange(len(rows)):
        order = arrange(len(columns))
        room = (columns * allowed[row])[order]
        taken = np.clip(rows[row] - (room.cumsum() - room), 0, room)
        table[row, order] += taken
        columns[order] -= taken
        rows[row] -= taken.sum()


def _augment(
    table: IntArray, rows: IntArray, columns: IntArray, allowed: BoolArray, margins: Margins
) -> None:
    """Add along a shortest path from a short row to a short column (Edmonds and Karp)."""
    came_from_column, came_from_row = np.full(len(rows), -1), np.full(len(columns), -1)
    seen = rows > 0
    frontier = np.flatnonzero(seen)
    while len(frontier):
        reached = np.flatnonzero(allowed[frontier].any(axis=0) & (came_from_row < 0))
        if len(reached) == 0:
            break
        came_from_row[reached] = frontier[allowed[np.ix_(frontier, reached)].argmax(axis=0)]
        if columns[reached].any():
            path = [reached[columns[reached].argmax()]]
            while came_from_column[came_from_row[path[-1]]] >= 0:
                path.append(came_from_column[came_from_row[path[-1]]])
            via = came_from_row[path]
            amount = min(rows[via[-1]], columns[path[0]], *table[via[:-1], path[1:]])
            table[via, path] += amount
            table[via[:-1], path[1:]] -= amount
            rows[via[-1]] -= amount
            columns[path[0]] -= amount
            return
        frontier = np.flatnonzero(table[:, reached].any(axis=1) & ~seen)
        came_from_column[frontier] = reached[table[np.ix_(frontier, reached)].argmax(axis=1)]
        seen[frontier] = True
    open_columns = came_from_row >= 0
    raise InputError(
        f"no table has these margins and structural zeros: {_named('row', seen)} must hold "
        f"{margins.rows[seen].sum()}, but the cells allowed there "
        f"({_named('column', open_columns)}) can hold only {margins.columns[open_columns].sum()}"
    )


def _named(side: str, chosen: BoolArray) -> str:
    positions = [str(position + 1) for position in np.flatnonzero(chosen)]
    if not positions:
        return f"no {side}"
    more = ", ..." if len(positions) > _NAMED_LINES else ""
    return f"{side}{'s' if len(positions) > 1 else ''} {', '.join(positions[:_NAMED_LINES])}{more}"
