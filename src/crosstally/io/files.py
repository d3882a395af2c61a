"""Reading a table from a file."""

import csv
import os

from crosstally.table import Table


def read(path: str | os.PathLike[str], *, fractional: bool = False) -> Table:
    """Read a labelled CSV file."""
    with open(path, newline="", encoding="utf-8") as stream:
        header, *lines = csv.reader(stream)
    counts = [[float(cell) for cell in line[1:]] for line in lines]
    rows = [line[0] for line in lines]
    return Table(counts, rows=rows, columns=header[1:], fractional=fractional)
