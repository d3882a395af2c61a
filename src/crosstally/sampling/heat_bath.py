"""The two chains that move within a random 2x2 block: the Diaconis chain and the heat bath."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from crosstally.jit import inline, kernel
from crosstally.sampling.chains import Chain, start_record
from crosstally.streams import LANES, Streams, next_bits
from crosstally.table import IntArray, Margins

_CACHED_CELLS = 2**15  # the tables that advance together should fit the second-level cache
# Where each lane's table, three corners and random bits are kept, in one array.
_TABLE, _P, _Q, _S, _BITS, _PICKS = range(0, 6 * LANES, LANES)


class HeatBath(Chain):
    """Redraws a block uniformly among those with its margins (Dyer and Greenhill)."""

    method = "heat-bath"
    step_seconds = 3e-9
    _unit_moves = False

    def __init__(self, margins: Margins) -> None:
        self.margins = margins
        self.shape = margins.occupied().shape

    def _advance(self, path: IntArray, steps: int, streams: Streams) -> None:
        steps = steps if min(self.shape) > 1 else 0
        _walk(path, *self.shape, steps, self._unit_moves, streams, np.empty(_PICKS, np.int64))


class Diaconis(HeatBath):
    """Stays half the time, and otherwise tries to move one count round a block."""

    method = "diaconis"
    _unit_moves = True


@intrinsic  # type: ignore[untyped-decorator]
def _high_product(typing_context: Any, left: Any, right: Any) -> Any:
    """The upper half of a 128-bit product, which is one instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), generate


@inline
def _times(left: np.uint64, right: np.uint64) -> np.uint64:
    """The product of the lower halves, which is the one that vectorises."""
    return np.uint64(np.uint32(left)) * np.uint64(np.uint32(right))


@kernel
def _pick_blocks(height: int, width: int, streams: Streams, picks: IntArray) -> None:
    """A block of its own for each lane, so that the chains are independent, and bits to move it."""
    rows, columns, one, half = np.uint64(height), np.uint64(width), np.uint64(1), np.uint64(32)
    for lane in range(LANES):
        picks[lane + _P] = next_bits(streams, lane)
        picks[lane + _BITS] = next_bits(streams, lane)
    for lane in range(LANES):
        # The upper half of bits * size is a pick below size, and the lower half is fresh bits.
        bits = np.uint64(picks[lane + _P])
        first, second = _times(bits >> half, columns), _times(bits, columns - one)
        left, right = np.int64(first >> half), np.int64(second >> half)
        top, bottom = _times(first, rows) >> half, _times(second, rows - one) >> half
        right += right >= left
        bottom += np.uint64(bottom >= top)
        upper = picks[lane + _TABLE] + np.int64(_times(top, columns))
        lower = picks[lane + _TABLE] + np.int64(_times(bottom, columns))
        picks[lane + _P], picks[lane + _Q] = upper + left, upper + right
        picks[lane + _S] = lower + left


@inline
def _pick(picks: IntArray, part: int, lane: int) -> np.uint64:
    return np.uint64(picks[np.uint64(part) + np.uint64(lane)])


@inline
def _corners(picks: IntArray, lane: int) -> tuple[np.uint64, ...]:
    p, q = _pick(picks, _P, lane), _pick(picks, _Q, lane)
    s = _pick(picks, _S, lane)
    return p, q, s, s + q - p


@kernel
def _redraw_blocks(cells: IntArray, picks: IntArray, first: int, stop: int) -> int:
    """In each block (p q / s t), add a uniform shift to p and t, and take it from q and s.

    Returns early with a lane whose bits fail Lemire's test, which makes the shift exactly uniform.
    """
    ahead = _corners(picks, first)
    for lane in range(first, stop):
        # Read before this step's stores, the next addresses need not wait for them.
        (at_p, at_q, at_s, at_t), ahead = ahead, _corners(picks, lane + 1)
        p, q, s, t = cells[at_p], cells[at_q], cells[at_s], cells[at_t]
        bits, choices = _pick(picks, _BITS, lane), np.uint64(min(p, t) + min(q, s) + 1)
        if bits * choices < choices and bits * choices < (~choices + np.uint64(1)) % choices:
            return lane
        shift = np.int64(_high_product(bits, choices)) - min(p, t)
        cells[at_p], cells[at_q] = p + shift, q - shift
        cells[at_s], cells[at_t] = s - shift, t + shift
    return stop


@inline
def _nudge_blocks(cells: IntArray, picks: IntArray, stop: int) -> None:
    """The same with a shift of -1, 0, 0 or 1, unless a cell would go negative."""
    for lane in range(stop):
        p, q, s, t = _corners(picks, lane)
        bits = picks[lane + _BITS]
        shift = (bits & 1) - (bits >> 1 & 1)
        shift = max(min(shift, min(cells[q], cells[s])), -min(cells[p], cells[t]))
        cells[p] += shift
        cells[q] -= shift
        cells[s] -= shift
        cells[t] += shift


@kernel
def _walk(
    path: IntArray,
    height: int,
    width: int,
    steps: int,
    unit_moves: bool,
    streams: Streams,
    picks: IntArray,
) -> None:
    """Tables take turns, so that no step waits for the one before it."""
    size = height * width
    tables, together = path.shape[1] // size, min(LANES, max(1, _CACHED_CELLS // size))
    for record in range(len(path)):
        start_record(path, record)
        cells = path[record]
        for first in range(0, tables, together):
            group = min(together, tables - first)
            if record == 0 or tables > together:
                for lane in range(LANES):
                    picks[lane + _TABLE] = (first + lane % group) * size
            lanes, moves = LANES // group * group, steps * group
            while moves > 0:
                _pick_blocks(height, width, streams, picks)
                stop = min(moves, lanes)
                moves -= stop
                if unit_moves:
                    _nudge_blocks(cells, picks, stop)
                    continue
                lane = _redraw_blocks(cells, picks, np.int64(0), stop)  # type: ignore[arg-type]
                while lane < stop:
                    picks[lane + _BITS] = next_bits(streams, lane)
                    lane = _redraw_blocks(cells, picks, lane, stop)
