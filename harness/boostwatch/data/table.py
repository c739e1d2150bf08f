"""Reads a CSV or Parquet file as features, labels and a task."""

import csv
import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from boostwatch.data.delimited import Locate, parse_text, read_delimited
from boostwatch.errors import BadInputError
from boostwatch.spec.datasets import Column, FileSource, Task

MAX_NUMBERED_CLASSES = 30
MAX_NAMED_CLASSES = 1000
TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
TEXT = (pa.string(), pa.large_string(), pa.string_view())


@dataclass(frozen=True)
class Table:
    features: NDArray[np.float32]
    """Rows by columns, in file order. Missing is NaN; categories are codes in sorted order."""
    labels: NDArray[np.float32]
    """The values for regression; otherwise class codes, in sorted order."""
    columns: tuple[Column, ...]
    task: Task
    classes: int
    """Zero for regression."""


def read_table(path: Path, source: FileSource) -> Table:
    """Reads `path` as `source` describes it, or raises BadInputError."""
    try:
        if _is_parquet(path):
            return _convert(_read_parquet(path), lambda row: f"row {row + 1}", source)
        return _convert(*read_delimited(path, source.label, source.header), source)
    except BadInputError as error:
        problem = str(error)
    except FileNotFoundError:
        problem = "there is no such file; check the dataset's `path`"
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 15, 0) : error.end + 15]
        problem = f"it is not UTF-8 text, near {near!r}; save it as UTF-8 CSV or as Parquet"
    except (OSError, ValueError, csv.Error, pa.ArrowException) as error:
        problem = (
            f"cannot read it ({str(error).strip()}); "
            "give a complete, readable file in UTF-8 CSV or Parquet"
        )
    raise BadInputError(f"{path}: {problem}")


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15" or path.suffix.lower() in (".parquet", ".pq")


def _read_parquet(path: Path) -> pa.Table:
    with pq.ParquetFile(path) as file:
        table = file.read()
    table.validate(full=True)
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    return table.select([at for at, name in enumerate(table.column_names) if name not in index])


def _convert(table: pa.Table, locate: Locate, source: FileSource) -> Table:
    names = table.column_names
    label_at = _find_label(names, source.label)
    if len(names) == 1:
        raise BadInputError(f"there are no feature columns beside {names[0]!r}; add at least one")
    if not len(table):
        raise BadInputError("there are column names but no rows; add rows of data")

    def encode(at: int) -> tuple[NDArray[np.float64], Column, list[str]]:
        return _encode(table[at], names[at], lambda row: f"column {names[at]!r}, {locate(row)}")

    # Filled a column at a time, which is far quicker in column order.
    features = np.empty((len(table), len(names) - 1), dtype=np.float32, order="F")
    columns: list[Column] = []
    for at in range(len(names)):
        if at != label_at:
            features[:, len(columns)], column, _ = encode(at)
            columns.append(column)

    labels, _, levels = encode(label_at)
    subject = f"the label column {names[label_at]!r}"
    if (missing := np.flatnonzero(np.isnan(labels))).size:
        row = int(missing[0])
        raise BadInputError(
            f"{subject} is missing in {missing.size} of {len(labels)} rows, first at {locate(row)} "
            f"({str(table[label_at][row])!r}); fill in or remove those rows"
        )
    numeric = [features[:, at] for at, column in enumerate(columns) if not column.levels]
    if _ends_in_sums(numeric if levels else [labels, *numeric]):
        raise BadInputError(f"{locate(len(labels) - 1)} holds the totals of the rest; remove it")
    distinct, codes, repeats = np.unique(labels, return_inverse=True, return_counts=True)
    task = _choose_task(source.task, subject, distinct, repeats, levels)
    return Table(
        features=np.ascontiguousarray(features),
        labels=(labels if task == "regression" else codes).astype(np.float32),
        columns=tuple(columns),
        task=task,
        classes=0 if task == "regression" else len(distinct),
    )


def _ends_in_sums(columns: Sequence[NDArray[np.floating[Any]]]) -> bool:
    """Finds a totals row that has no caption. A sum of a few terms could be chance."""
    filled = [values for values in columns if not np.isnan(values[-1])]
    return all(
        np.isclose(values[-1], np.nansum(values[:-1], dtype=np.float64), rtol=1e-4, atol=0)
        for values in filled
    ) and any(values[-1] and (np.abs(values) > 0).sum() > 10 for values in filled)


def _find_label(names: list[str], label: str | int) -> int:
    if isinstance(label, int):
        if not -len(names) <= label < len(names):
            raise BadInputError(
                f"label = {label} is outside its {len(names)} columns; "
                f"use 0 (the first) to {len(names) - 1}, or -1 for the last"
            )
        return label % len(names)
    folded, wanted = [name.strip().casefold() for name in names], label.strip().casefold()
    found = [at for at, name in enumerate(names) if name == label]
    found = found or [at for at, name in enumerate(folded) if name == wanted]
    if len(found) > 1:
        raise BadInputError(
            f"the columns at positions {found} are all named {label!r}; "
            "rename all but one, or give the label as a position"
        )
    if not found:
        close = difflib.get_close_matches(wanted, folded, n=1)
        advice = (
            f"did you mean {names[folded.index(close[0])]!r}?"
            if close
            else "give a name from the header, or a position such as label = -1."
        )
        listed = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
        raise BadInputError(f"no column is named {label!r}; {advice} The columns are {listed}")
    return found[0]


def _encode(
    cells: pa.ChunkedArray, name: str, locate: Locate
) -> tuple[NDArray[np.float64], Column, list[str]]:
    """A column as numbers, its description, and the text of each code if it is a category."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    elif cells.type in TEXT:
        cells = parse_text(cells.cast(pa.large_string()), locate)

    kind, levels, ticks = cells.type, [], 1.0
    if kind in TEXT:
        levels = sorted(cells.drop_null().unique().to_pylist())
        cells = pc.index_in(cells, pa.array(levels, kind))
        column = Column("category", len(levels)) if levels else Column("float")
    elif pa.types.is_boolean(kind):
        column = Column("bool")
    elif pa.types.is_integer(kind):
        column = Column("int")
    elif pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        column = Column("float")
    elif pa.types.is_temporal(kind):
        if pa.types.is_date(kind):
            cells = cells.cast(pa.timestamp("ms"))
        ticks = TICKS_PER_SECOND[cells.type.unit]
        cells = cells.cast(pa.int32() if cells.type.bit_width == 32 else pa.int64())
        column = Column("float")
    else:
        raise BadInputError(
            f"column {name!r} has the type {kind}, which is not a number, text, boolean or time; "
            "convert it or drop it"
        )
    values = cells.cast(pa.float64(), safe=False).to_numpy() / ticks
    with np.errstate(over="ignore"):
        infinite = np.flatnonzero(np.isinf(values.astype(np.float32)))
    if infinite.size:
        raise BadInputError(
            f"{locate(int(infinite[0]))}: {values[infinite[0]]:g} is infinite or beyond float32 "
            "(3.4e38), which XGBoost uses; rescale or remove it"
        )
    return values, column, levels


def _choose_task(
    asked: Task | None,
    subject: str,
    distinct: NDArray[np.float64],
    repeats: NDArray[np.intp],
    levels: list[str],
) -> Task:
    count = len(distinct)
    examples = ", ".join([repr(text) for text in levels[:5]] or [f"{n:g}" for n in distinct[:5]])
    has = f"{subject} has {count} distinct values ({examples}{', ...' if count > 5 else ''})"
    is_whole = bool((distinct % 1 == 0).all())
    if count == 1:
        raise BadInputError(f"{subject} is always {examples}; choose a label that varies")
    if asked == "binary" and count > 2:
        raise BadInputError(f"{has}, but a binary task needs two; change the task or the label")
    if asked == "regression" and levels:
        raise BadInputError(f"{has}, but regression needs numbers; change the task or the label")
    if asked == "multiclass" and not is_whole:
        raise BadInputError(f'{has}, but classes are text or whole numbers; use "regression"')
    if asked:
        return asked
    if levels and count > MAX_NAMED_CLASSES:
        raise BadInputError(f'{has}; choose another label, or set task = "multiclass" for so many')
    if len({text.casefold() for text in levels}) < len(levels):
        raise BadInputError(f"{has}, some differing only in case; spell them alike, or set `task`")
    if count == 2:
        return "binary"
    if levels or (is_whole and count <= MAX_NUMBERED_CLASSES and repeats.min() > 1):
        return "multiclass"
    return "regression"
