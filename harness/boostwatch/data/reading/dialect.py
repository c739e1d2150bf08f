"""Understands the first lines of a CSV file: its delimiter, header and padding."""

import csv
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

import numpy as np

from boostwatch.data.reading.blocks import MAX_LINE_BYTES
from boostwatch.data.reading.cells import MISSING
from boostwatch.errors import BadInputError
from boostwatch.spec.datasets import FileSource

BLANK = ',;|" \t\r\n'
_HEAD_LINES = 100
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class Dialect(NamedTuple):
    delimiter: str
    width: int
    names: list[str]
    """Of all but the empty columns that trailing delimiters leave. Positions, without a header."""
    is_named: bool
    has_index: bool
    """Whether the first column is an unnamed row number."""
    header_lines: int
    header_bytes: int


def sniff(start: bytes, source: FileSource) -> Dialect:
    # To a wrong delimiter, a wide file's whole line is one field.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    lines = start.splitlines(keepends=True)
    filled = (at for at, line in enumerate(lines) if line.strip(BLANK.encode()))
    places = list(islice(filled, _HEAD_LINES))
    if not (head := [lines[at].decode() for at in places]):
        raise BadInputError("the file is empty; it needs rows with a label and features")
    delimiter = max(",\t;|", key=lambda candidate: _fit(_split(head, candidate)))
    first, *rest = _split(head, delimiter)
    header_end = places[sum(cell.count("\n") for cell in first)] + 1 if rest else len(lines)
    width = _usual_width(rest or [first])
    if max(width, len(first)) == 1:
        raise BadInputError(
            f"{head[0].strip()[:60]!r} leaves no feature columns; give a label and at least one "
            "feature on each line, separated by commas, tabs or semicolons"
        )
    if width > 2 and not any(first[1:]) and not _is_number(first[0]):
        raise BadInputError(f"it starts with a title, {first[0][:60]!r}; remove that line")
    rest = [row for row in rest if len(row) == width]
    while len(first) > width and not first[-1]:
        first.pop()
    if len(first) > width or any(cell for row in rest for cell in row[len(first) :]):
        raise ragged(places[0] + 1, head[0].strip(), len(first), width, delimiter)
    if delimiter == ";":
        _refuse_thousands(rest)
    first += [""] * (width - len(first))
    if not _has_header([first, *rest], source, f"line {places[0] + 1}, {head[0].strip()[:60]!r}"):
        names = list(source.names) or [str(position) for position in range(width)]
        if len(names) != width:
            raise BadInputError(f"it has {width} columns, and `names` has {len(names)}")
        return Dialect(delimiter, width, names, bool(source.names), False, 0, 0)
    while not first[-1] and not any(row[len(first) - 1] for row in rest):
        first.pop()
    has_index = first[0] in ("", "Unnamed: 0")
    if has_index and (positions := [c for c in source.columns if isinstance(c, int) and c > 0]):
        raise BadInputError(
            f"the position {positions[0]} may or may not count the unnamed index column; "
            "give the column's name, or count from the end (-1 is the last column)"
        )
    return Dialect(
        delimiter, width, first, True, has_index, header_end, sum(map(len, lines[:header_end]))
    )


def ragged(line: int, text: str, fields: int, width: int, delimiter: str) -> BadInputError:
    return BadInputError(
        f"line {line}, {text[:60]!r}, has {fields} fields where most have {width}; give the header "
        "and every row the same fields, remove titles, notes and R's row names, and quote values "
        f"that contain {delimiter!r}"
    )


def _has_header(rows: list[list[str]], source: FileSource, first_line: str) -> bool:
    label, header = source.label, source.header
    if source.names:
        if [name.casefold() for name in rows[0]] == [name.casefold() for name in source.names]:
            return True
        header = _starts_with_header(rows) if header is None else header
        if header:
            raise BadInputError(f"{first_line} is a header, and `names` is for files without one")
        return False
    if isinstance(label, str):
        unnamed = header is None and label.strip().casefold() not in map(str.casefold, rows[0])
        if header is False or (unnamed and _starts_with_header(rows) is False):
            raise BadInputError(
                f"there is no header, so no column is named {label!r}; give the label as a "
                "position, such as label = 0 (the first column) or label = -1 (the last)"
            )
        return True
    if header is None and (header := _starts_with_header(rows)) is None:
        raise BadInputError(
            f"cannot tell whether {first_line}, names the columns; "
            "set header = true or header = false"
        )
    return header


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    return [[cell.strip(" \t") for cell in row] for row in csv.reader(lines, delimiter=delimiter)]


def _refuse_thousands(rows: list[list[str]]) -> None:
    """Where semicolons separate, a point often marks thousands, unless some number shows not."""
    dotted = [cell for row in rows for cell in row if "." in cell and _NUMBER.fullmatch(cell)]
    if dotted and all(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell) for cell in dotted):
        raise BadInputError(
            f"the point in {dotted[0]!r} may mark thousands or decimals; save the file without "
            "thousands separators, and with commas or tabs between its fields"
        )


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.replace(",", ".")) is not None


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def _fit(rows: list[list[str]]) -> tuple[bool, int, float]:
    """The right delimiter gives rows of one width, and leaves numbers whole."""
    width = _usual_width(rows)
    numbers = np.mean([_is_number(cell) for cell in rows[-1]])
    return width > 1, sum(len(row) == width for row in rows), float(numbers)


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
