"""Each kind of file to lines of cells or to a data frame, and from there to tables."""

import contextlib
import dataclasses
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from crosstally.errors import InputError
from crosstally.io import delimited
from crosstally.io.cells import as_text, quoted
from crosstally.io.grid import grid_table, without_percent_lines
from crosstally.io.layout import Fields, choose_fields, fill_merged_labels, is_grid
from crosstally.io.options import Options, flag
from crosstally.io.records import Batch, tabulate
from crosstally.io.sheet import Line, Sheet, find_table
from crosstally.table import Table, check_shape

MAX_WHOLE_SIZE = 200_000_000  # of a file that must be held in memory, in bytes


def file_tables(path: str, options: Options) -> dict[str, Table]:
    reader = _READERS.get(Path(path).suffix.lower(), _read_text)
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            stream: io.BufferedReader = io.BufferedReader(_FullReads(file), delimited.SAMPLE_SIZE)
            if not stream.peek(1):
                raise InputError("the file is empty")
            return reader(stream, path, options)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeError as error:
        raise InputError(f"cannot decode {path} ({error}); see {flag('encoding')}") from None


class _FullReads(io.RawIOBase):
    """Fills a buffer even from a slow pipe, so that ``peek`` always sees the same start."""

    def __init__(self, source: Any) -> None:
        self.source = source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(self.source.readinto(buffer))


def _check_size(size: int) -> None:
    if size > MAX_WHOLE_SIZE:
        raise InputError(
            f"the file is past the limit of {MAX_WHOLE_SIZE // 10**6} MB for its kind; records in "
            "Parquet, or separated by commas, semicolons or tabs, may be of any size"
        )


def _sheet_tables(sheet: Sheet, options: Options) -> dict[str, Table]:
    sheet = fill_merged_labels(sheet)
    if is_grid(grid := without_percent_lines(sheet), options):
        return {"": grid_table(grid, options)}
    return _record_tables(sheet, choose_fields(sheet, options), [], options)


def _record_tables(
    sheet: Sheet, fields: Fields, later: Iterable[Batch], options: Options
) -> dict[str, Table]:
    first = Batch([sheet.columns[at] for at in fields.used], sheet.numbers)
    return tabulate(sheet, fields, chain([first], later), options, {})


def _read_text(source: io.BufferedReader, path: str, options: Options) -> dict[str, Table]:
    options.refuse("sheet", "a text file")
    stream, notes = delimited.open_text(source, options)
    first = 1 + sum(1 for _ in islice(stream, int(options.skip)))
    head = delimited.read_block(stream, delimited.HEAD_SIZE).removeprefix("\ufeff")
    block = delimited.read_block(stream, delimited.LONG_SIZE)
    delimiter = delimited.find_delimiter(head, options)

    def sheet_of(text: str, partial: bool) -> Sheet:
        lines = delimited.split_lines(text, delimiter, first)
        sheet = find_table(lines, options, delimiter=delimiter, partial=partial)
        return dataclasses.replace(sheet, notes=(*notes, *sheet.notes))

    # polars neither joins runs of spaces nor allows one before a quoted cell.
    plain = delimiter in ",;\t" and f'{delimiter} "' not in head + block
    if plain and len(block) >= delimited.LONG_SIZE:
        sheet = sheet_of(head, partial=True)
        if fill_merged_labels(sheet) is sheet and not is_grid(
            without_percent_lines(sheet), options
        ):
            from crosstally.io.bulk import count_records

            fields = choose_fields(sheet, options)
            later = count_records(block, stream, first + head.count("\n"), sheet, fields)
            return _record_tables(sheet, fields, [later], options)
    text = (
        head
        + block
        + "".join(islice(iter(lambda: stream.read(10**6), ""), MAX_WHOLE_SIZE // 10**6))
    )
    _check_size(len(text))
    return _sheet_tables(sheet_of(text, partial=False), options)


@contextlib.contextmanager
def _parsing(path: str, kind: str) -> Iterator[None]:
    """Parsers fail on damaged files in many ways, and a panic in Rust is not even an Exception."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"cannot read {path} as {kind}: {reason}") from None


def _read_workbook(stream: io.BufferedReader, path: str, options: Options) -> dict[str, Table]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    options.refuse("delimiter encoding", "a workbook")
    _check_size(Path(path).stat().st_size)
    found = {}
    with (
        _parsing(path, "a workbook"),
        CalamineWorkbook.from_filelike(io.BytesIO(stream.read())) as book,
    ):
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if options.sheet is not None:
            names = [_sheet_name(book.sheet_names, options.sheet)]
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            check_shape(sheet.total_height, sheet.total_width)
            rows = enumerate(sheet.to_python(skip_empty_area=False), start=1)
            lines = [Line(at, list(map(as_text, row))) for at, row in rows if at > options.skip]
            if len(names) == 1 or sum(len(line.filled) > 1 for line in lines) > 1:
                found[name] = lines
    if len(found) != 1:
        raise InputError(
            f"{'several sheets' if found else 'no sheet'} could hold the table; choose one of "
            f"{quoted(found or names, 30)} with {flag('sheet')}"
        )
    [(name, lines)] = found.items()
    table = find_table(lines, options)
    if len(names) > 1:
        table = dataclasses.replace(table, notes=(f"read the sheet {quoted([name])}", *table.notes))
    return _sheet_tables(table, options)


def _sheet_name(names: list[str], wanted: str | int) -> str:
    by_position = {str(at): name for at, name in enumerate(names, start=1)}
    if (name := str(wanted) if str(wanted) in names else by_position.get(str(wanted))) is None:
        raise InputError(
            f"{flag('sheet')}: no sheet is named {wanted!r}; there are {quoted(names, 30)}"
        )
    return name


def _read_parquet(stream: io.BufferedReader, path: str, options: Options) -> dict[str, Table]:
    import polars as pl

    from crosstally.io.frames import frame_tables

    with _parsing(path, "Parquet"):
        frame = pl.read_parquet(Path(path).resolve(), glob=False)
    return frame_tables(frame, options)


def _read_labelled(stream: io.BufferedReader, path: str, options: Options) -> dict[str, Table]:
    """SPSS and Stata files, whose value labels name the categories and put them in order."""
    import polars as pl

    from crosstally.io.frames import frame_tables

    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            'SPSS and Stata files need the spss extra: pip install ".[spss]"'
        ) from None
    parse = pyreadstat.read_dta if path.lower().endswith(".dta") else pyreadstat.read_sav
    with _parsing(path, "an SPSS or Stata file"):
        frame, about = parse(path, encoding=options.encoding, output_format="polars")
    declared = {}
    for name, labels in about.variable_value_labels.items():
        codes = sorted(frame[name].drop_nulls().unique())
        texts = [as_text(labels.get(code, code)) for code in codes]
        if any(code in labels for code in codes):
            declared[name] = texts
            frame = frame.with_columns(
                pl.col(name).replace_strict(codes, texts, return_dtype=pl.String)
            )
    return frame_tables(frame, dataclasses.replace(options, encoding=None), declared)


_READERS: dict[str, Callable[[io.BufferedReader, str, Options], dict[str, Table]]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _read_workbook),
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".sav", ".zsav", ".dta"], _read_labelled),
}
