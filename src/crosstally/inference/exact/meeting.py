"""Push lists in from both ends of the network, the cheaper end first, until a join is cheaper."""

import copy
import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from crosstally.inference.exact.budget import (
    SCRATCH_BYTES,
    SLICE_WORK,
    STORED_BYTES,
    Budget,
    refuse,
)
from crosstally.inference.exact.chances import always, never, plus
from crosstally.inference.exact.expansion import BEYOND, Tail
from crosstally.inference.exact.join import ENTRY_BYTES, join_nodes
from crosstally.inference.exact.lists import (
    ENTRY,
    STRAND,
    Lists,
    Source,
    count_paths,
    gather,
    make_lists,
)
from crosstally.inference.exact.network import Network, Side
from crosstally.inference.exact.terms import Records
from crosstally.run import Run
from crosstally.table import FloatArray, IntArray

Value = TypeVar("Value")

_STRAND_WORK, _COPY_WORK, _PASS_WORK, _LOOKUP_WORK, _LOG_FACTOR = 15, 3, 2.5, 4, 5
_SMALL_ENTRIES = 100_000  # a step with no more is taken without weighing the alternatives
_SAMPLES = 12
_NEAR_LAYERS, _FAR_LAYERS = 4, 10  # the widest gap to join by choice, and when memory has run out
_JOB_ENTRIES = SLICE_WORK // 10
_THREAD_BYTES = SCRATCH_BYTES // 2


class Reach:
    """What it takes to draw on stored lists from the nodes of some layer."""

    def __init__(self, source: Source, first: int, bounds: FloatArray, tail: Tail) -> None:
        self.source, self.first, self.bounds, self.tail = source, first, bounds, tail
        self.entries = float(np.add.reduce(bounds[1]))

    @functools.cached_property
    def most(self) -> tuple[int, int]:
        """Bounds on the strands and the entries of any one node."""
        strands, entries = np.maximum.reduce(self.bounds, axis=1).tolist()
        return int(strands), int(entries)

    @functools.cached_property
    def work(self) -> tuple[float, float]:
        """The work to merge every node's list, and to look every entry up, judged by a sample."""
        if self.most[0] * STRAND.itemsize > _THREAD_BYTES // 2:
            return math.inf, math.inf
        if self.entries <= _SMALL_ENTRIES:
            return self.entries * _STRAND_WORK, self.entries * _LOOKUP_WORK
        marks = (np.arange(_SAMPLES) + 0.5) * (self.entries / _SAMPLES)
        strands = np.empty(self.most[0], STRAND)
        merging = streaming = 0.0
        for place in self.bounds[1].cumsum().searchsorted(marks).tolist():
            first, stop, size, _ = gather(self.source, self.first + place, self.tail, strands)
            nodes = self.entries / _SAMPLES / float(self.bounds[1, place])
            per_entry = _COPY_WORK + _PASS_WORK * math.log2(max(stop - first, 1))
            merging += nodes * (_STRAND_WORK * stop + per_entry * (size + stop - first))
            streaming += nodes * (_STRAND_WORK * stop + _LOOKUP_WORK * size)
        factor = _LOG_FACTOR if self.tail.logs else 1
        fits = self.most[1] * ENTRY_BYTES <= _THREAD_BYTES
        return factor * merging if fits else math.inf, factor * streaming


class Front:
    """The lists of one side, at the layer that they have got to."""

    def __init__(self, side: Side, layers: list[int], layer: int, step: int, tail: Tail) -> None:
        self.side, self.layers, self.layer, self.step, self.tail = side, layers, layer, step, tail
        self.full = False  # the next layer's lists do not fit in memory
        entries = np.array([(0, always(tail.logs)), (BEYOND, never(tail.logs))], ENTRY)
        self._store(np.array([0, 2]), entries)

    def _store(self, starts: IntArray, entries: Records) -> None:
        self.lists = Lists(self.layers[self.layer], starts, entries)
        bounds = np.empty((2, len(starts) - 1))
        bounds[0], bounds[1] = 1, starts[1:] - starts[:-1]
        self._reaches = [
            Reach(Source(self.side, self.lists, 0), self.lists.first, bounds, self.tail)
        ]

    def reach(self, depth: int) -> Reach:
        while len(self._reaches) <= depth:
            nearer, layer = self._reaches[-1], self.layer + self.step * len(self._reaches)
            first, stop = self.layers[layer : layer + 2]
            bounds = np.empty((2, stop - first))
            count_paths(self.side, first, nearer.first, nearer.bounds, bounds)
            source = Source(self.side, self.lists, len(self._reaches))
            self._reaches.append(Reach(source, first, bounds, self.tail))
        return self._reaches[depth]

    def advance(self, free_bytes: int, run: Run) -> None:
        """Store the next layer's lists in place of these, or find that they do not fit."""
        reach = self.reach(1)
        nodes = reach.bounds.shape[1]
        starts = np.zeros(nodes + 1, np.int64)
        if reach.entries <= _SMALL_ENTRIES:
            starts[1:], entries = _list_nodes(reach, 0, nodes)
        else:
            entries = np.empty(int(min(reach.entries, free_bytes // ENTRY.itemsize)), ENTRY)
            spans, size = _spans(reach.bounds[1], _JOB_ENTRIES), 0
            jobs = [(reach, *span) for span in spans]
            # Finished jobs wait their turn, several to a thread.
            thread_bytes = (reach.most[1] + _JOB_ENTRIES) * 6 * ENTRY.itemsize
            parts = _in_threads(_list_nodes, jobs, thread_bytes, run, "Exact test: lists")
            for (stops, part), (start, stop) in zip(parts, spans, strict=True):
                if size + len(part) > len(entries):
                    self.full = True
                    return
                starts[start + 1 : stop + 1] = stops + size
                entries[size : size + len(part)].view(np.int64)[:] = part.view(np.int64)
                size += len(part)
            entries = entries[:size]
        self.layer += self.step
        self._store(starts, entries)


class Join(NamedTuple):
    work: float
    merged: Reach
    streamed: Reach


def undecided_chance(network: Network, tail: Tail, budget: Budget, run: Run) -> float:
    """The chance of the network's paths that reach the threshold."""
    past = Front(network.past, network.layers, 0, 1, tail)
    future = Front(network.future, network.layers, len(network.layers) - 2, -1, tail)
    while gap := future.layer - past.layer:
        run.check()
        fronts = [front for front in (past, future) if not front.full]
        front = min(fronts, key=lambda front: front.reach(1).entries, default=None)
        if front is None:
            break
        if front.reach(1).entries > _SMALL_ENTRIES:
            front = min(fronts, key=lambda front: front.reach(1).work[0])
        work = front.reach(1).work[0]
        if work == math.inf:
            break
        if (
            gap <= _NEAR_LAYERS
            and front.reach(1).entries > _SMALL_ENTRIES
            and _cheapest_join(past, future).work <= min(3 * work, budget.left)
        ):
            break
        budget.spend(work)
        stored = network.size + past.lists.entries.nbytes + future.lists.entries.nbytes
        front.advance(max(STORED_BYTES - stored, 0), run)
    if gap > _FAR_LAYERS:
        refuse("memory")
    join = _cheapest_join(past, future)
    budget.spend(join.work)
    return _join(join, tail, run)


def _cheapest_join(past: Front, future: Front) -> Join:
    gap = future.layer - past.layer
    pairs = [(past.reach(depth), future.reach(gap - depth)) for depth in range(gap + 1)]
    pairs += [(second, first) for first, second in pairs]
    joins = (Join(first.work[0] + second.work[1], first, second) for first, second in pairs)
    return min(joins, key=lambda join: join.work)


def _join(join: Join, tail: Tail, run: Run) -> float:
    work, merged, streamed = join
    strands, entries = max(merged.most[0], streamed.most[0]), merged.most[1]
    spans = [(0, merged.bounds.shape[1])]
    if work > SLICE_WORK:
        loads = merged.bounds[1] / merged.entries + streamed.bounds[1] / streamed.entries
        spans = _spans(loads, 2 * SLICE_WORK / work)
    first = merged.first
    jobs = [
        (merged.source, streamed.source, first + start, first + stop, tail, strands, entries)
        for start, stop in spans
    ]
    thread_bytes = strands * STRAND.itemsize + entries * ENTRY_BYTES
    chances = _in_threads(join_nodes, jobs, thread_bytes, run, "Exact test: join")
    return functools.reduce(lambda total, chance: plus(total, chance, tail.logs), chances)


def _list_nodes(reach: Reach, start: int, stop: int) -> tuple[IntArray, Records]:
    strands, scratch = np.empty(reach.most[0], STRAND), np.empty((2, reach.most[1]), ENTRY)
    stops = np.empty(stop - start, np.int64)
    entries = np.empty(int(np.add.reduce(reach.bounds[1, start:stop])), ENTRY)
    size = make_lists(
        reach.source, reach.first + start, reach.tail, strands, scratch, stops, entries
    )
    return stops, entries[:size]


def _spans(loads: FloatArray, limit: float) -> list[tuple[int, int]]:
    """Cut the nodes into stretches of about the same load."""
    cuts = (np.flatnonzero(np.diff(loads.cumsum() // limit)) + 1).tolist()
    return list(zip([0, *cuts], [*cuts, len(loads)], strict=True))


def _in_threads(
    task: Callable[..., Value], jobs: list[tuple[Any, ...]], thread_bytes: int, run: Run, label: str
) -> Iterable[Value]:
    """Jobs share the network, which is too large to send to an executor."""
    local = copy.copy(run)
    local.executor = None
    local.workers = max(1, min(run.workers, SCRATCH_BYTES // thread_bytes))
    return local.map(task, jobs, label=label)
