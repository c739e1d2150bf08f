"""Parses the blocks of a CSV file, several at once."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from boostwatch.data.reading.blocks import Block, Key, keys_of, reading_threads, whole_lines
from boostwatch.data.reading.cells import MISSING
from boostwatch.data.reading.dialect import BLANK, Dialect, ragged, sniff
from boostwatch.errors import BadInputError
from boostwatch.spec.datasets import FileSource

_NULLS = sorted({"NaN", *(case(word) for word in MISSING for case in (str.lower, str.upper))})


class _Parsed(NamedTuple):
    cells: pa.Table
    lines: NDArray[np.intp]
    """Of each row, from 0 at the start of the block."""
    line_count: int
    has_dropped_rows: bool
    multiline: list[int]
    """The columns that hold a line break."""


class _RaggedError(Exception):
    pass


def read_delimited(
    path: Path, source: FileSource, holds_numbers: Callable[[Key], bool]
) -> Iterator[Block]:
    """Cells are text, unless earlier blocks have shown that their column holds numbers."""
    texts = whole_lines(path)
    start = next(texts)
    dialect = sniff(bytes(start), source)
    keys = [("", 0)] * dialect.has_index + keys_of(dialect.names[dialect.has_index :])
    threads, line = reading_threads(), dialect.header_lines + 1

    def submit(text: memoryview) -> Future[_Parsed]:
        numeric = {at for at, key in enumerate(keys) if holds_numbers(key)}
        return pool.submit(_parse, text, dialect, numeric)

    with ThreadPoolExecutor(threads) as pool:
        pending = deque([submit(start[dialect.header_bytes :])])
        while pending:
            try:
                parsed = pending.popleft().result()
            except _RaggedError as error:
                row = error.args[0]
                fields = row.actual_columns, dialect.width
                raise ragged(line + row.number - 1, row.text, *fields, dialect.delimiter) from None
            yield _block(parsed, line, dialect)
            line += parsed.line_count
            while len(pending) <= threads and (text := next(texts, None)):
                pending.append(submit(text))


def _block(parsed: _Parsed, first_line: int, dialect: Dialect) -> Block:
    cells, lines = parsed.cells, parsed.lines + first_line
    for column in map(cells.column, parsed.multiline):
        # A value that has swallowed rows holds their delimiters.
        breaks, marks = (
            pc.count_substring(column, s).to_numpy() for s in ("\n", dialect.delimiter)
        )
        if (
            is_open := (breaks > 0) & (marks >= np.maximum(breaks - 1, 1) * (dialect.width - 1))
        ).any():
            row = int(is_open.argmax())
            raise BadInputError(
                f"line {lines[row]}: {column[row].as_py()[:60]!r} runs over several lines that "
                "look like rows; close its quote"
            )
    count = len(dialect.names)
    for padding in map(cells.column, range(count, dialect.width)):
        if (row := pc.index(_is_blank(padding), False).as_py()) >= 0:
            raise BadInputError(
                f"line {lines[row]} has {padding[row].as_py()[:60]!r} beyond the header's {count} "
                f"columns; name that column, or quote values that contain {dialect.delimiter!r}"
            )
    named = cells.select(range(dialect.has_index, count))
    named = named.rename_columns(dialect.names[dialect.has_index :])
    return Block(named, lambda row: f"line {lines[row]}", is_named=dialect.is_named)


def _parse(text: memoryview, dialect: Dialect, numeric: set[int]) -> _Parsed:
    if numeric:
        # As text, a cell can be shown in an error, and a blank row told from one of NAs.
        with suppress(pa.ArrowInvalid):
            parsed = _parse_as(text, dialect, numeric)
            if not parsed.has_dropped_rows:
                return parsed
    try:
        return _parse_as(text, dialect, set())
    except pa.ArrowInvalid:
        bytes(text).decode()  # Arrow does not show the bytes that are not UTF-8
        raise


def _parse_as(text: memoryview, dialect: Dialect, numeric: set[int]) -> _Parsed:
    skipped: list[int] = []
    refused: list[pyarrow.csv.InvalidRow] = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(BLANK):
            refused.append(row)
            return "error"
        skipped.append(row.number - 1)
        return "skip"

    types = {str(at): pa.float64() if at in numeric else pa.string() for at in range(dialect.width)}
    read = partial(
        pyarrow.csv.read_csv,
        read_options=pyarrow.csv.ReadOptions(
            column_names=list(types), use_threads=False, block_size=len(text) + 1
        ),
        parse_options=pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_other_width,
        ),
        convert_options=pyarrow.csv.ConvertOptions(column_types=types, null_values=_NULLS),
    )
    try:
        cells = read(pa.BufferReader(text)) if text else pa.schema(types).empty_table()
    except pa.ArrowInvalid:
        if refused:
            raise _RaggedError(refused[0]) from None
        raise
    blank = np.ones(len(cells), dtype=bool)
    for column in cells.itercolumns():
        blank &= _is_blank(column).to_numpy()
        if not blank.any():
            break
    breaks = np.zeros(len(cells), np.intp)
    multiline = [at for at in range(dialect.width) if at not in numeric and _has_break(cells[at])]
    for column in map(cells.column, multiline):
        breaks += pc.count_substring(column, "\n").to_numpy()
    count = len(cells) + len(skipped)
    lines = (np.delete(np.arange(count), skipped) + breaks.cumsum() - breaks)[~blank]
    cells = cells.filter(~blank) if blank.any() else cells
    return _Parsed(cells, lines, count + int(breaks.sum()), bool(blank.any()), multiline)


def _has_break(cells: pa.ChunkedArray) -> bool:
    return any(b"\n" in bytes(chunk.buffers()[2]) for chunk in cells.chunks)


def _is_blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if cells.type == pa.float64():
        return cells.is_null()
    return pc.equal(pc.utf8_trim_whitespace(cells), "")
