import csv
import io

import numpy as np
import pandas as pd
import pytest

import crosstally as ct

LABELS = ["red", "dark red", "Größe", "a, b", 'the "x"', "it's", "None", "東京", "<5 km", "x;y"]


def random_file(rng):
    """A random table written in a random form, and its counts by pair of labels."""
    rows, columns = (rng.permutation(LABELS)[: rng.integers(2, 6)].tolist() for _ in range(2))
    layout = rng.choice(["grid", "long", "records"])
    counts = rng.integers(1, 4 if layout == "records" else 5000, (len(rows), len(columns)))
    cells = {(rows[i], columns[j]): int(count) for (i, j), count in np.ndenumerate(counts)}
    delimiter = str(rng.choice([",", ";", "\t", "|"]))
    spell = str(
        rng.choice(["{}", "{:.1f}", "{} (12%)", "{:,}" if delimiter == "," else "{}"])
    ).format
    if layout == "grid":
        if rng.random() < 0.5:
            counts = np.column_stack([counts, counts.sum(axis=1)])
            counts = np.vstack([counts, counts.sum(axis=0)])
            rows, columns = [*rows, "TOTAL"], [*columns, "Total"]
        lines = [[rng.choice(["", "Group"]), *columns]]
        lines += [[row, *map(spell, line)] for row, line in zip(rows, counts, strict=True)]
    elif layout == "long":
        lines = [["A", "B", "Freq"], *([*pair, spell(count)] for pair, count in cells.items())]
    else:
        pairs = [pair for pair, count in cells.items() for _ in range(count)]
        lines = [["A", "B"], *rng.permutation(pairs).tolist()]
    if rng.random() < 0.4:
        lines = [["Results of the survey"], [], *lines, [], ["Source: our own"]]
    if rng.random() < 0.4:
        lines = [[*line, *[""] * (8 - len(line))] for line in lines]
    text = io.StringIO()
    ending = str(rng.choice(["\n", "\r\n"]))
    quoting = csv.QUOTE_ALL if delimiter != ";" and "x;y" in rows + columns else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting).writerows(lines)
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])), cells


def test_random_tables_come_back(saved):
    rng = np.random.default_rng(1)
    for _ in range(300):
        content, cells = random_file(rng)
        table = ct.read(saved(content))
        found = {(table.rows[i], table.columns[j]): n for (i, j), n in np.ndenumerate(table.counts)}
        assert found == cells, content


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 6)):
        start = rng.integers(len(content) + 1)
        stop = start + rng.choice([0, 1, 3, 20, len(content)], p=[0.3, 0.3, 0.2, 0.15, 0.05])
        patches = [b"", b",", b"\n", b'"', b" ", b"-", b"Total", b"%", b"1e999", rng.bytes(2)]
        content[start:stop] = patches[rng.integers(len(patches))]
    return bytes(content)


def outcome(path, **options):
    try:
        return type(ct.read(path, **options))
    except ct.InputError:
        return ct.InputError


def test_damaged_text_gives_a_table_or_an_input_error(saved):
    rng = np.random.default_rng(2)
    choices = [{}, {}, {"layout": "grid"}, {"header": False}, {"totals": "both", "blank": "zero"}]
    seen = {
        outcome(saved(damaged(random_file(rng)[0], rng)), **rng.choice(choices)) for _ in range(600)
    }
    assert seen == {ct.Table, ct.InputError}


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet"])
def test_damaged_binary_files(saved, tmp_path, name):
    frame = pd.DataFrame({"g": ["a", "b"], "u": [1, 2], "v": [3, 5]})
    (frame.to_excel if "xlsx" in name else frame.to_parquet)(tmp_path / name, index=False)
    content, rng = (tmp_path / name).read_bytes(), np.random.default_rng(3)
    assert ct.InputError in {outcome(saved(damaged(content, rng), name)) for _ in range(40)}
