"""The flags that say how to read a table, or give margins in its place."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import crosstally as ct
from crosstally.cli.printing import say

if TYPE_CHECKING:
    from crosstally.table import Margins, Table

_FILE = Parameter(help="The table, or - for standard input.")
File = Annotated[str, _FILE]
OptionalFile = Annotated[str | None, _FILE]


@Parameter(name="*", group="Reading", negative="")
@dataclass(frozen=True, kw_only=True)
class ReadFlags:
    fractional: Annotated[bool, Parameter(help="Admit cells that are not whole numbers.")] = False

    def read(self, file: str) -> "Table":
        """Read the table, and print its notes on standard error."""
        table = ct.read(file, fractional=self.fractional)
        for note in table.notes:
            say(f"note: {note}")
        return table


@Parameter(name="*", group="Margins in place of a file")
@dataclass(frozen=True, kw_only=True)
class MarginFlags:
    row_sums: Annotated[str | None, Parameter(help="For example 220,215,93,64.")] = None
    column_sums: Annotated[str | None, Parameter(help="For example 108,286,71,127.")] = None

    def source(self, file: str | None, reading: ReadFlags) -> "Table | Margins":
        if file is not None and self.row_sums is None and self.column_sums is None:
            return reading.read(file)
        if file is not None or self.row_sums is None or self.column_sums is None:
            raise ct.InputError("give either a file, or both --row-sums and --column-sums")
        return ct.Margins(
            _sums("--row-sums", self.row_sums), _sums("--column-sums", self.column_sums)
        )


def _sums(flag: str, text: str) -> list[float]:
    try:
        return [float(item) for item in text.replace(",", " ").split()]
    except ValueError:
        raise ct.InputError(f"{flag} takes numbers separated by commas; got {text!r}") from None
