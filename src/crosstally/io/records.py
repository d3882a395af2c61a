"""Records, with or without a count each, to one table or to a table for each group."""

import dataclasses
import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crosstally.errors import InputError
from crosstally.io.assembly import Draft, assemble
from crosstally.io.cells import MISSING_CODES, any_number, as_text, is_total, quoted
from crosstally.io.counts import parse_counts
from crosstally.io.layout import Fields
from crosstally.io.options import Options, flag, texts_of
from crosstally.io.sheet import Sheet
from crosstally.table import MAX_CELLS, FloatArray, IntArray, Table, checked_counts
from crosstally.text import plural

MAX_LEVELS = 100_000
MISSING_LABEL = "(missing)"
_SURVEY_ADVICE = (
    "Survey weights, rates and percentages taken as counts give wrong p-values; "
    "--fractional (fractional=True) runs the residual-based methods on them anyway"
)


class Batch(NamedTuple):
    """Some records in order of first appearance. Equal ones may be given once, with ``repeats``."""

    columns: Sequence[Sequence[object]]  # one for each of ``Fields.used``
    numbers: Sequence[int]  # the line of each
    repeats: IntArray | None = None


class _Column:
    """The distinct texts of a column in order of appearance, and which one each record has."""

    def __init__(self) -> None:
        self.texts: dict[str, int] = {}
        self.chunks: list[IntArray] = []

    def extend(self, values: Sequence[object]) -> None:
        texts = self.texts
        codes = {
            value: texts.setdefault(as_text(value), len(texts)) for value in dict.fromkeys(values)
        }
        self.chunks.append(np.fromiter(map(codes.__getitem__, values), np.int64, len(values)))

    @property
    def codes(self) -> IntArray:
        return np.concatenate(self.chunks)


def tabulate(
    sheet: Sheet,
    fields: Fields,
    batches: Iterable[Batch],
    options: Options,
    declared: Mapping[int, Sequence[str]],
) -> dict[str, Table]:
    """A table for each level of ``options.by``; without that, one table under the key "".

    ``declared`` gives the categories in order, for the columns that have them.
    """
    names = [sheet.name(at) for at in fields.factors]
    columns, numbers, repeats = _collect(batches, names, counted=fields.counts is not None)
    questions: list[str] = []
    labels, codes = [], []
    for at, name, column in zip(fields.factors, names, columns, strict=False):
        seen = column.codes
        sizes = dict(zip(column.texts, np.bincount(seen, repeats), strict=True))
        meaning = _meanings(name, sizes, options, declared.get(at), questions)
        labels.append(_ordered(meaning.values(), declared.get(at)))
        position = {label: index for index, label in enumerate(labels[-1])}
        codes.append(np.array([position.get(meaning[text], -1) for text in sizes])[seen])
    if questions:
        raise InputError("\n".join(questions))

    complete = np.min(codes, axis=0) >= 0
    if not complete.any():
        raise InputError(f"no {sheet.unit} has a value for each of {quoted(names)}")
    notes = [*sheet.notes, *fields.notes]
    if dropped := int(repeats[~complete].sum()):
        what = "record" if fields.counts is None else sheet.unit
        notes.append(f"dropped {plural(dropped, what)} of {repeats.sum():,} with a missing value")
    weights = repeats[complete].astype(np.float64)
    if fields.counts is not None:
        weights *= _counts(columns[-1], complete, numbers, sheet, fields.counts, options)
    elif options.totals is None:
        # Counts of single records can add up only by chance.
        options = dataclasses.replace(options, totals="none")
    cells = _cross(labels, [code[complete] for code in codes], weights, names)
    draft = Draft(cells.sum(axis=2), labels[0], labels[1], names[0], names[1], tuple(notes))
    return (
        {"": assemble(draft, options)}
        if len(names) == 2
        else _split(draft, cells, labels[2], options)
    )


def _collect(
    batches: Iterable[Batch], names: list[str], counted: bool
) -> tuple[list[_Column], IntArray, IntArray]:
    columns = [_Column() for _ in range(len(names) + counted)]
    numbers, repeats = [], []
    records = 0
    for batch in batches:
        size = len(batch.numbers)
        numbers.append(np.asarray(batch.numbers, dtype=np.int64))
        repeats.append(np.ones(size, np.int64) if batch.repeats is None else batch.repeats)
        records += int(repeats[-1].sum())
        for column, values in zip(columns, batch.columns, strict=True):
            column.extend(values)
        for name, column in zip(names, columns, strict=False):
            check_levels(name, len(column.texts))
    for name, column in zip(names, columns, strict=False):
        if not counted and len(column.texts) >= max(50, 0.9 * records):
            raise InputError(
                f"the column {quoted([name])} has {len(column.texts):,} different values in "
                f"{records:,} records, like an ID or a measurement; choose a column of categories"
            )
    return columns, np.concatenate(numbers), np.concatenate(repeats)


def check_levels(name: str, size: int) -> None:
    if size > MAX_LEVELS:
        raise InputError(
            f"the column {quoted([name])} has more than {MAX_LEVELS:,} different values, which is "
            "the limit; if it is an ID or a measurement, choose a column of categories"
        )


def _meanings(
    name: str,
    sizes: dict[str, float],
    options: Options,
    declared: Sequence[str] | None,
    questions: list[str],
) -> dict[str, str]:
    """The label that each text stands for, "" to drop it. Adds to ``questions`` what is unclear."""
    missing = texts_of(options.missing) | {""}
    present = [text for text in sizes if text not in missing]
    meaning = dict.fromkeys(sizes, MISSING_LABEL if options.keep_missing else "")
    settled = texts_of(options.literal).union(declared or ())
    # One record labelled Total is more likely a last line that sums up the file.
    strays = {text for text in present if text.casefold() == "total" and sizes[text] == 1}
    codes = [text for text in present if text in MISSING_CODES or text in strays]
    if unclear := [text for text in codes if text not in settled]:
        questions.append(
            f"the column {quoted([name])} holds {quoted(unclear)}, which may or may not be a "
            f"category; pass {flag('missing', unclear)} to drop such records, or "
            f"{flag('literal', unclear)} to keep them"
        )
    spellings = defaultdict(list)
    distinct = options.case == "keep" or (declared is not None and options.case is None)
    for text in present:
        folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")
        spellings[text if distinct else folded].append(text)
    for texts in spellings.values():
        meaning.update(dict.fromkeys(texts, max(texts, key=sizes.__getitem__)))
    alike = [quoted(texts) for texts in spellings.values() if len(texts) > 1]
    if alike and options.case is None:
        questions.append(
            f"the column {quoted([name])} has labels that differ only in letter case, width, "
            f"spacing or a final period ({'; '.join(alike[:8])}); pass {flag('case', 'merge')} if "
            f"they mean the same, or {flag('case', 'keep')} if they differ, as genotypes do"
        )
    return meaning


def _ordered(found: Iterable[str], declared: Sequence[str] | None) -> list[str]:
    """Declared categories in their order, then numbers by size, then the rest as they came."""
    rank = {label: at for at, label in enumerate(declared or ())}

    def key(label: str) -> tuple[bool, float, float]:
        value = any_number(label)
        return (
            label == MISSING_LABEL,
            rank.get(label, math.inf),
            math.inf if value is None else value,
        )

    return sorted(filter(None, dict.fromkeys(found)), key=key)


def _counts(
    column: _Column,
    complete: np.ndarray,
    numbers: IntArray,
    sheet: Sheet,
    at: int,
    options: Options,
) -> FloatArray:
    """The count of each complete record. A blank is NaN, unless it is to be read as 0."""
    used, first, inverse = np.unique(column.codes[complete], return_index=True, return_inverse=True)
    lines, texts = numbers[complete][first], list(column.texts)

    def place(position: int) -> str:
        return f"{sheet.unit} {lines[position]}, column {sheet.name(at)}"

    values = parse_counts([texts[code] for code in used], place, options, sheet.delimiter)
    blank = np.isnan(values)
    checked_counts(np.where(blank, 0, values), place, options.fractional, _SURVEY_ADVICE)
    if options.blank == "zero":
        values[blank] = 0
    return values[inverse]


def _cross(
    labels: list[list[str]], codes: list[IntArray], weights: FloatArray, names: list[str]
) -> FloatArray:
    """The sums by row, column and group. Cuts ``labels`` down to those of complete records."""
    for axis, code in enumerate(codes):
        seen = np.bincount(code, minlength=len(labels[axis])) > 0
        labels[axis] = [label for label, kept in zip(labels[axis], seen, strict=True) if kept]
        codes[axis] = (np.cumsum(seen) - 1)[code]
    shape = [len(side) for side in labels]
    if math.prod(shape) > MAX_CELLS:
        raise InputError(
            f"{quoted(names)} have {' x '.join(f'{size:,}' for size in shape)} levels, past the "
            f"limit of {MAX_CELLS:,} cells; is one of them an ID or a measurement?"
        )
    cells = np.ravel_multi_index(tuple(codes), shape)
    blank = np.isnan(weights)
    sums = np.bincount(cells, np.where(blank, 0, weights), math.prod(shape)).astype(np.float64)
    if (clash := sums[cells[blank]] > 0).any():
        cell = (side[code[blank][clash][0]] for side, code in zip(labels, codes, strict=True))
        raise InputError(
            f"one of the counts for {quoted(cell)} is blank; fill it in, "
            f"or pass {flag('blank', 'zero')}"
        )
    sums[cells[blank]] = np.nan
    return sums.reshape(*shape[:2], -1)


def _split(
    draft: Draft, cells: FloatArray, groups: list[str], options: Options
) -> dict[str, Table]:
    """Judge totals and structural zeros on the pooled table, so that all groups agree on them."""
    notes = list(draft.notes)
    layers = dict(zip(groups, np.nan_to_num(np.moveaxis(cells, 2, 0)), strict=True))
    pooled = np.nansum(cells, axis=2)
    for group in filter(is_total, groups if options.totals != "none" else []):
        if len(layers) > 1 and np.allclose(2 * layers[group], pooled, rtol=1e-15, atol=1e-6):
            pooled -= layers.pop(group)
            notes.append(f"dropped the group of totals {quoted([group])}, which adds up")
    values = np.where(
        np.isnan(draft.values) & ((pooled == 0) | (options.blank is None)), np.nan, pooled
    )
    whole = assemble(draft._replace(values=values, notes=tuple(notes)), options)
    rows = np.flatnonzero(np.isin(draft.rows or [], whole.rows))
    columns = np.flatnonzero(np.isin(draft.columns or [], whole.columns))
    possible = True if whole.structural_zeros is None else ~whole.structural_zeros
    return {
        group: Table(
            layer[np.ix_(rows, columns)] * possible,
            rows=whole.rows,
            columns=whole.columns,
            structural_zeros=whole.structural_zeros,
            fractional=options.fractional,
            row_variable=whole.row_variable,
            column_variable=whole.column_variable,
            notes=whole.notes,
        )
        for group, layer in layers.items()
    }
