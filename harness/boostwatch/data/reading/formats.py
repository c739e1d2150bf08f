"""Tells a file's format, and reads those that are not CSV."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from boostwatch.data.reading.blocks import Block, open_bytes, whole_lines
from boostwatch.errors import BadInputError
from boostwatch.spec.datasets import Format

_BLOCK_CELLS = 2**21
_SNIFFED_BYTES = 2**16
# A label and a pair, with no CSV delimiter before any comment.
# A lone pair after a tab could be a time of day.
_LIBSVM_LINE = re.compile(
    rb"(?m)^[ \t]*[-+]?[\d.]+([eE][-+]?\d+)?( +(qid|\d+):|\t\w+:\S+[ \t]\d+:)[^,;|#\n]*(#|$)"
)
_LARGEST_DOUBLE = 1.797e308
"""As it is printed. Ranking sets write it for a missing value."""


def format_of(path: Path) -> Format:
    with open_bytes(path) as file:
        start = file.read(_SNIFFED_BYTES)
    if start.startswith(b"PAR1\x15") or path.suffix.lower() in (".parquet", ".pq"):
        return "parquet"
    return "libsvm" if _LIBSVM_LINE.search(start.removeprefix(codecs.BOM_UTF8)) else "csv"


def read_parquet(path: Path, constants: dict[str, str]) -> Iterator[Block]:
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
        schema, first = file.schema_arrow, 1
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        kept = [at for at, name in enumerate(schema.names) if name not in index]
        for batch in file.iter_batches(max(_BLOCK_CELLS // max(len(kept), 1), 1)):
            batch.validate(full=True)
            cells = pa.table(batch.select(kept))
            for name in sorted(constants.keys() - schema.names):
                cells = cells.append_column(name, pa.repeat(constants[name], len(cells)))
            yield Block(cells, partial(_numbered, "row", range(first, first + len(cells))), True)
            first += len(cells)


def read_libsvm(path: Path) -> Iterator[Block]:
    first = 1
    for text in whole_lines(path):
        lines = bytes(text).splitlines()
        filled = {
            number: line
            for number, line in enumerate(lines, first)
            if line.lstrip()[:1] not in (b"", b"#")
        }
        first += len(lines)
        if not filled:
            continue
        try:
            features, labels, queries = _parse_libsvm(filled.values())
        except ValueError:
            _refuse_a_line(filled)
            raise
        if 0 < len(queries) < len(labels):
            number = next(n for n, line in filled.items() if b"qid:" not in line.partition(b"#")[0])
            raise BadInputError(f"line {number} has no qid, and other lines have one")
        features.data[np.isfinite(features.data) & (features.data > _LARGEST_DOUBLE)] = np.nan
        cells = pa.table({"label": labels} | ({"qid": queries} if len(queries) else {}))
        yield Block(cells, partial(_numbered, "line", list(filled)), sparse=features)


def read_texts(folders: Sequence[Path]) -> dict[Path, Block]:
    """Word counts, scaled to length 1. The folder with the most texts gives the vocabulary."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.preprocessing import normalize

    texts = {folder: sorted(filter(Path.is_file, folder.glob("*/*"))) for folder in folders}
    if not all(texts.values()):
        raise BadInputError("each folder must hold a folder of text files for each class")
    counter = CountVectorizer(input="filename", encoding="latin-1", dtype=np.float64)
    counter.fit(max(texts.values(), key=len))
    return {
        folder: Block(
            pa.table({"label": pa.array([path.parent.name for path in paths]).dictionary_encode()}),
            partial(_numbered, "the file", paths),
            sparse=normalize(counter.transform(paths)),
        )
        for folder, paths in texts.items()
    }


def _numbered(noun: str, places: Sequence[object], row: int) -> str:
    return f"{noun} {places[row]}"


def _parse_libsvm(lines: Iterable[bytes]) -> Any:
    """Through Arrow, as scikit-learn's parser makes Python objects of every value."""
    from scipy.sparse import csr_matrix

    bare = pa.array([line.partition(b"#")[0].strip() for line in lines], pa.string())
    words = pc.ascii_split_whitespace(bare)
    labels = pc.list_element(words, 0).cast(pa.float64()).to_numpy()
    pairs = pc.list_slice(words, 1)
    rows, halves = pairs.value_parent_indices().to_numpy(), pc.split_pattern(pairs.flatten(), ":")
    if (halves.value_lengths().to_numpy() != 2).any():
        raise ValueError("a pair needs one colon")
    keys, values = pc.list_element(halves, 0), pc.list_element(halves, 1)
    is_first = np.diff(rows, prepend=-1) > 0
    is_query = is_first & pc.equal(keys, "qid").to_numpy(zero_copy_only=False)
    queries, rows = values.filter(is_query).cast(pa.int64()).to_numpy(), rows[~is_query]
    indices = keys.filter(~is_query).cast(pa.int32()).to_numpy()
    if (indices < 0).any() or ((np.diff(indices) <= 0) & (np.diff(rows) == 0)).any():
        raise ValueError("an index is out of order")
    stored = np.array(values.filter(~is_query).cast(pa.float64()))
    starts = rows.searchsorted(np.arange(len(bare) + 1))
    shape = len(bare), int(indices.max(initial=0)) + 1
    return csr_matrix((stored, indices, starts), shape), labels, queries


def _refuse_a_line(lines: dict[int, bytes]) -> None:
    for number, line in lines.items():
        try:
            _parse_libsvm([line])
        except ValueError as error:
            raise BadInputError(
                f"line {number}, {line[:60].decode(errors='replace')!r}, is not LIBSVM ({error}); "
                "write LABEL [qid:N] INDEX:VALUE ..., with rising indices"
            ) from error
