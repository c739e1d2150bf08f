"""Splits a CSV file into columns of text, and gives a column of text its type."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from boostwatch.errors import BadInputError

Locate = Callable[[int], str]
"""Words where a row is in the file, such as "line 12"."""

HEAD_LINES = 100
BLANK = ',;|" \t\r\n'
MISSING = {"", "-", "--", ".", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"}
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# Numbers and dates in any dress, so that those which cannot be read are refused as such.
NUMBER_LIKE = (
    r"""^[-+\x{2212}(="'.,\p{Sc}\pZ]*\d[\d.,'\x{2019}\pZ]*([eE][-+]?\d+)?[-%)"'\p{Sc}\pZ]*$"""
    r"|^[-+]?\d+[.,]\d+ \pL+$"
)
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE_LIKE = rf"^((\d{{1,4}}[-/.]\d\d?[-/.]|\d\d?[- ]{MONTH}[- ]|{MONTH} \d\d?,? )\d{{1,4}})($|[ T])"
TIMESTAMPS = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]


def read_delimited(path: Path, label: str | int, header: bool | None) -> tuple[pa.Table, Locate]:
    """The cells as text. Without a header, columns are named by their positions."""
    with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig") as text:
        head = list(islice((line for line in text if line.strip(BLANK)), HEAD_LINES))
    if not head:
        raise BadInputError("the file is empty; it needs rows with a label and features")
    delimiter = max(",\t;|", key=lambda candidate: _fit(_split(head, candidate)))
    rows = _split(head, delimiter)
    width = _usual_width(rows)
    if width == 1:
        raise BadInputError(
            f"{head[0].strip()[:60]!r} leaves no feature columns; give a label and at least one "
            "feature on each line, separated by commas, tabs or semicolons"
        )
    if width > 2 and not any(rows[0][1:]) and not _is_number(rows[0][0]):
        raise BadInputError(f"it starts with a title, {rows[0][0][:60]!r}; remove that line")
    table, lines = _read_cells(path, delimiter, width)
    rows = [row for row in rows if len(row) == width]

    if isinstance(label, str):
        names = [name.casefold() for name in rows[0]]
        unnamed = header is None and label.strip().casefold() not in names
        if header is False or (unnamed and _starts_with_header(rows) is False):
            raise BadInputError(
                f"there is no header, so no column is named {label!r}; give the label as a "
                "position, such as label = 0 (the first column) or label = -1 (the last)"
            )
        header = True
    elif header is None and (header := _starts_with_header(rows)) is None:
        raise BadInputError(
            f"cannot tell whether line {lines[0]}, {head[0].strip()[:60]!r}, names the columns; "
            "set header = true or header = false"
        )
    if header:
        table = table.rename_columns([cells[0].as_py().strip() for cells in table.columns])[1:]
        lines = lines[1:]
    if len(lines):
        _refuse_totals(table, lines[-1])
        table = _without_padding(table, header, label)
    return table, lambda row: f"line {lines[row]}"


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    return [[c.strip() for c in next(csv.reader([line], delimiter=delimiter))] for line in lines]


def _is_number(cell: str) -> bool:
    return re.match(NUMBER, cell.replace(",", ".")) is not None


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def _fit(rows: list[list[str]]) -> tuple[bool, int, float]:
    """The right delimiter gives rows of one width, and leaves numbers whole."""
    width = _usual_width(rows)
    numbers = np.mean([_is_number(cell) for cell in rows[-1]])
    return width > 1, sum(len(row) == width for row in rows), float(numbers)


def _read_cells(path: Path, delimiter: str, width: int) -> tuple[pa.Table, NDArray[np.int64]]:
    """The rows that are not blank, and the line of each."""
    skipped: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(BLANK):
            ragged.append(row)
            return "error"
        skipped.append(row.number - 1)
        return "skip"

    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            path,
            # Arrow numbers the rows only when it reads on one thread.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise BadInputError(
            f"line {ragged[0].number}, {ragged[0].text[:60]!r}, has {ragged[0].actual_columns} "
            f"fields where most have {width}; give the header and every row the same fields, "
            f"remove titles and notes, and quote values that contain {delimiter!r}"
        ) from None
    blank = np.ones(len(table), dtype=bool)
    for cells in table.columns:
        if blank.any():
            blank &= _is_blank(cells).to_numpy()
    lines = np.delete(np.arange(1, len(table) + len(skipped) + 1), skipped)[~blank]
    return table.filter(~blank) if blank.any() else table, lines


def _is_blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim_whitespace(cells), "")


def _starts_with_header(rows: list[list[str]]) -> bool | None:
    """Whether the first row is text over numeric columns; None if that cannot be told."""
    if len(rows) == 1:
        return not any(map(_is_number, rows[0]))
    names = [name for name in rows[0] if name]
    if len(names) > 2 and names == [str(position) for position in range(len(names))]:
        return None  # pandas writes this for columns without names.
    is_text = set()
    for first, *rest in zip(*rows, strict=True):
        numeric = [_is_number(cell) for cell in rest if cell.lower() not in MISSING]
        if 2 * sum(numeric) > len(numeric) and first.lower() not in MISSING:
            is_text.add(not _is_number(first))
    return is_text.pop() if len(is_text) == 1 else None


def _refuse_totals(table: pa.Table, last_line: int) -> None:
    for cells in table.columns:
        last = cells[-1].as_py()
        is_caption = re.fullmatch(r"(?i)\s*((grand |sub)?totals?|sum):?\s*", last)
        if is_caption and pc.sum(pc.equal(cells, last)).as_py() == 1:
            raise BadInputError(f"line {last_line} is a totals row ({last!r}); remove it")


def _without_padding(table: pa.Table, header: bool, label: str | int) -> pa.Table:
    """Drops the columns that trailing delimiters leave, and an unnamed leading index."""
    # Without a header, an empty last column could be the label, and must not pass that role on.
    may_trim = header or (isinstance(label, int) and label >= 0)
    while may_trim and table.num_columns > 1 and not (header and table.field(-1).name):
        if not pc.all(_is_blank(table.columns[-1])).as_py():
            break
        table = table.remove_column(table.num_columns - 1)
    if table.field(0).name not in ("", "Unnamed: 0"):
        return table
    if isinstance(label, int) and label > 0:
        raise BadInputError(
            f"label = {label} may or may not count the unnamed index column; "
            "give the label's name, or count from the end (-1 is the last column)"
        )
    return table.remove_column(0)


def parse_text(cells: pa.ChunkedArray, locate: Locate) -> pa.ChunkedArray:
    """The numbers, booleans or timestamps that the cells spell, else their trimmed text."""
    with suppress(pa.ArrowInvalid):
        return _numbers(cells)
    cells = pc.utf8_trim_whitespace(cells)
    lower = pc.utf8_lower(cells)
    present = _without(cells, lower, MISSING)
    with suppress(pa.ArrowInvalid):
        return _numbers(present)
    counts = pc.value_counts(present.drop_null())
    distinct, repeats = counts.field("values"), counts.field("counts").to_numpy()

    def is_mostly(pattern: str) -> bool:
        matches = pc.match_substring_regex(distinct, pattern).to_numpy(zero_copy_only=False)
        return bool(2 * repeats[matches].sum() >= repeats.sum() or matches.mean() > 0.75)

    def refusal(row: int, reason: str) -> BadInputError:
        return BadInputError(f"{locate(row)}: {cells[row].as_py()[:60]!r} {reason}")

    if (row := pc.index(pc.match_substring_regex(cells, r"[\r\n]"), True).as_py()) >= 0:
        raise refusal(row, "runs over several lines; close its quote or remove the line break")
    if is_mostly(DATE_LIKE):
        for timestamp in TIMESTAMPS:
            with suppress(pa.ArrowInvalid):
                return present.cast(timestamp)
        raise refusal(
            max(_first_unreadable(present, timestamp) for timestamp in TIMESTAMPS),
            "cannot be read, in a column of dates; write them all as 2024-01-31 or "
            "2024-01-31 17:30:00, with a time zone on all or none",
        )
    if is_mostly(NUMBER_LIKE):
        raise refusal(
            _first_unreadable(present, pa.float64()),
            "is not a plain number, in a column of numbers; write it like 1234.5 (no decimal "
            "comma, thousands separator or unit) or leave it empty, and remove extra header or "
            "totals rows. If the values are categories, start each with a letter",
        )
    if is_mostly("(?i)^(true|false)$"):
        with suppress(pa.ArrowInvalid):
            return present.cast(pa.bool_())
    # Among words, "none" is a value of its own, and so is "-" beside "+".
    values = {"none", "-"} if pc.index(distinct, "+").as_py() >= 0 else {"none"}
    return _without(cells, lower, MISSING - values)


def _without(cells: pa.ChunkedArray, lower: pa.ChunkedArray, words: set[str]) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(lower, pa.array(words, lower.type)), None, cells)


def _numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells[:100].cast(pa.float64())  # A cast runs to the end before it fails, slowly on text.
    numbers = cells.cast(pa.float64())
    with suppress(pa.ArrowInvalid):
        integers = pc.if_else(pc.is_nan(numbers), None, numbers).cast(pa.int64())
        if pc.any(pc.match_substring(cells, ".")).as_py() is False:
            return integers
    return numbers


def _first_unreadable(cells: pa.ChunkedArray, target: pa.DataType) -> int:
    """Bisects, because a failed cast does not say which row failed."""
    low, high = 0, len(cells)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            cells[low:middle].cast(target)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low
