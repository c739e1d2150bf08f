"""Converts files into the cache's columns, in bounded memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from boostwatch.data.cache import QUERIES, ROWS, Layout
from boostwatch.data.reading.blocks import blaming
from boostwatch.data.reading.cells import recoded
from boostwatch.data.reading.table import Table
from boostwatch.data.shuffle import Shuffle
from boostwatch.errors import BadInputError
from boostwatch.spec.datasets import Column, Dataset, FileSource

_TRANSPOSED_ROWS = 256
_DENSE_FROM = 0.5
"""At this share of stored values, plain columns take no more room than lists."""


def convert(
    name: str, source: FileSource, train: Sequence[Path], test: Sequence[Path], folder: Path
) -> Layout:
    with TemporaryDirectory(dir=folder) as scratch, ThreadPoolExecutor(2) as pool:
        return _convert(name, source, [train, test], Shuffle(Path(scratch), pool), folder)


def _convert(
    name: str, source: FileSource, sides: Sequence[Sequence[Path]], shuffle: Shuffle, folder: Path
) -> Layout:
    table, counts = Table(source, [*chain(*sides)]), [0]
    for pattern, paths in zip([source.path, source.test], sides, strict=True):
        for block in chain.from_iterable(map(table.read, paths)):
            shuffle.add(block)
        if paths and table.rows == counts[-1]:
            raise BadInputError(f"{pattern}: there are no rows; add rows of data")
        if paths is sides[0]:
            table.labels.end_training_files()
        counts.append(table.rows)
    total, rows = table.rows, counts[1] - (source.test_rows or 0)
    with blaming(source.path):
        if rows < 1:
            raise BadInputError(f"it has {total:,} rows, so `test_rows` leaves none for training")
        if source.test_rows and table.roles.group is not None:
            raise BadInputError("`test_rows` could split a group; put those rows in a `test` file")
        if table.roles.weight is not None and not table.total_weight:
            raise BadInputError("every weight is 0; choose another `weight`")
        final = _FinalForm(table, source)
    sections = [range(rows), range(rows, total)][: 1 + (rows < total)]
    blocks = chain.from_iterable(map(shuffle.rows_among, sections))
    batch_ends, query_starts, positives = _write(blocks, final, folder / ROWS)
    if rows == total:
        rows = total - max(total // 5, 1)
        if len(query_starts) == 1:
            raise BadInputError(f"{source.path}: it has one group, so none can be held out")
        if len(query_starts):
            rows = int(query_starts[1:][np.abs(query_starts[1:] - rows).argmin()])
    if len(query_starts):
        np.save(folder / QUERIES, query_starts)
    dataset = Dataset(
        name=name,
        fingerprint=folder.stem,
        task=final.task,
        classes=len(final.classes),
        rows=rows,
        cols=final.cols,
        holdout_rows=total - rows,
        kinds=dict(Counter(c.kind for c in final.columns))
        if final.names
        else {"float": final.cols},
        stored=-(-table.stored // total) if final.is_sparse else 0,
        positive=positives / total if final.task == "binary" else 0.0,
        weighted=table.roles.weight is not None,
    )
    is_fixed = len(sections) > 1 or len(query_starts) > 0
    return Layout(dataset, final.names, final.columns, final.classes, batch_ends, is_fixed)


class _FinalForm:
    """What can be settled only once every row has been read."""

    def __init__(self, table: Table, source: FileSource) -> None:
        assert table.first
        self._labels, features = table.labels, list(table.roles.features)
        self.task, self.classes = table.labels.settle(table.roles.group is not None)
        # Without a header, only the whole file shows that a last column is a trailing delimiter's.
        while not table.first.is_named and features[1:] and not table.encoders[features[-1]].nature:
            features.pop()
        encoders = {str(at): table.encoders[at] for at in features}
        self._codes = {
            key: encoder.final_codes() if encoder.nature == "category" else None
            for key, encoder in encoders.items()
        }
        self.names = tuple(encoder.name for encoder in encoders.values())
        self.columns = tuple(
            Column("int") if source.ordinal and column.levels else column
            for column in [encoder.column() for encoder in encoders.values()] or [Column("float")]
        )
        self._first_index = 0 if table.uses_index_0 else 1
        self.cols = len(features) or table.width - self._first_index
        if not (features or table.stored):
            raise BadInputError("no line has a feature; write LABEL INDEX:VALUE ...")
        self.is_sparse = not features and table.stored < _DENSE_FROM * table.rows * self.cols

    def of(self, block: pa.Table) -> pa.RecordBatch:
        columns = self._features(block) if self._codes else self._indexed_features(block)
        labels = block["label"].to_numpy()
        labels = self._labels.class_numbers(labels) if self.classes else labels
        columns["label"] = labels.astype(np.float32)
        if "weight" in block.schema.names:
            columns["weight"] = block["weight"].to_numpy()
        return pa.record_batch(columns)

    def _features(self, block: pa.Table) -> dict[str, Any]:
        rows = block["features"].combine_chunks().flatten().to_numpy().reshape(len(block), -1)
        # A few rows at a time stay in the processor's cache.
        parts = np.array_split(rows.T, -(-len(block) // _TRANSPOSED_ROWS), axis=1)
        turned = np.concatenate(parts, axis=1, out=np.empty(rows.T.shape, np.float32))
        columns = dict(zip(self._codes, turned, strict=False))
        return columns | {
            key: recoded(columns[key], codes)
            for key, codes in self._codes.items()
            if codes is not None
        }

    def _indexed_features(self, block: pa.Table) -> dict[str, Any]:
        lists, values = block["indices"].combine_chunks(), block["values"].combine_chunks()
        indices = lists.values.to_numpy() - np.int32(self._first_index)
        if self.is_sparse:
            shifted = pa.LargeListArray.from_arrays(lists.offsets, indices)
            return {"indices": shifted, "values": values}
        dense = np.full((self.cols, len(block)), np.nan, np.float32)
        dense[indices, lists.value_parent_indices().to_numpy()] = values.values.to_numpy()
        return {str(at): column for at, column in enumerate(dense)}


def _write(
    blocks: Iterator[pa.Table], final: _FinalForm, path: Path
) -> tuple[tuple[int, ...], Any, int]:
    """Where each batch ends, where each group starts, and how many labels are not 0."""
    ends, starts, positives = [0], [np.empty(0, np.int64)], 0
    with pa.OSFile(str(path), "wb") as file:
        writer = None
        for block in blocks:
            batch = final.of(block)
            writer = writer or pa.ipc.new_file(file, batch.schema)
            writer.write_batch(batch)
            if "group" in block.schema.names:  # a group is never in two blocks
                starts.append(ends[-1] + np.unique(block["group"], return_index=True)[1])
            ends.append(ends[-1] + len(batch))
            positives += int(np.count_nonzero(batch["label"].to_numpy()))
        assert writer
        writer.close()
    return tuple(ends[1:]), np.concatenate(starts), positives
