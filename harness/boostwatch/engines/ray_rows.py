"""Carries the training rows through Ray Data: tasks make blocks, and workers read their own."""

import ctypes
import mmap
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import ray
import ray.data
from msgspec import structs
from ray.data.block import BlockMetadata

from boostwatch.data.backend import Array, backend_for
from boostwatch.data.rows import Rows, Source, Split
from boostwatch.data.sources import open_source
from boostwatch.spec.cases import Work
from boostwatch.worker.linux import LIBC

_BLOCK_VALUES = 2**23
_STORE_MAPPING = re.compile(r"^(\w+)-(\w+) ...s .*/plasma\w+ \(deleted\)$", re.MULTILINE)


class Block(NamedTuple):
    start: int
    stop: int
    reference: Any


def make_blocks(work: Work, tasks: int) -> list[Block]:
    """They stay in the object store, or spill from it. The caller sees none of their rows."""
    if not work.rows:
        return []
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    dataset = ray.data.read_datasource(
        _TrainingRows(work),
        override_num_blocks=len(_spans(work)),
        concurrency=tasks,
        # The trainers, which wait meanwhile, may have reserved every CPU.
        num_cpus=0,
    ).materialize()
    blocks: list[Block] = []
    for bundle in dataset.iter_internal_ref_bundles():
        for reference, metadata in zip(bundle.block_refs, bundle.metadata, strict=True):
            start = blocks[-1].stop if blocks else 0
            blocks.append(Block(start, start + metadata.num_rows, reference))
    return blocks


class StoredRows:
    """A source whose training rows come from blocks. The held-out rows are few, and made here."""

    def __init__(self, work: Work, blocks: Sequence[Block], direct: Source) -> None:
        self.cols, self.columns = direct.cols, direct.columns
        self._blocks, self._direct, self._xp = blocks, direct, backend_for(work.input).xp

    def rows(self, split: Split, start: int, stop: int) -> Rows:
        if split == "holdout" or start == stop:
            return self._direct.rows(split, start, stop)
        fields: dict[str, Array] = {}
        ragged, done = defaultdict(list), 0
        for batch in _read(self._blocks, start, stop):
            for name, column in zip(batch.column_names, batch.columns, strict=True):
                if pa.types.is_large_list(column.type):
                    ragged[name].append(np.array(column.flatten()))
                    continue
                # Straight into place: a second copy would double the data, and blur the peaks.
                view = _view_of(column)
                if name not in fields:
                    fields[name] = np.empty((stop - start, *view.shape[1:]), view.dtype)
                fields[name][done : done + len(view)] = view
            done += batch.num_rows
        if ragged:
            fields |= {name: np.concatenate(parts) for name, parts in ragged.items()}
            fields["starts"] = np.concatenate([[0], fields.pop("lengths").cumsum()])
        return Rows(**{name: self._xp.asarray(array) for name, array in fields.items()})


class _TrainingRows(ray.data.Datasource):  # type: ignore[misc]
    def __init__(self, work: Work) -> None:
        super().__init__()
        self._work = work

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, *_: object, **__: object) -> list[Any]:
        return [
            ray.data.ReadTask(
                partial(_make_tables, self._work, span),
                BlockMetadata(len(span), size_bytes=None, exec_stats=None, input_files=None),
            )
            for span in _spans(self._work)
        ]


def _spans(work: Work) -> list[range]:
    size, rows = max(_BLOCK_VALUES // work.dataset.stored_per_row(work.cols), 1), range(work.rows)
    return [rows[start : start + size] for start in rows[::size]]


def _make_tables(work: Work, span: range) -> list[pa.Table]:
    source = open_source(structs.replace(work, input="numpy"))
    fields = dict(vars(source.rows("train", span.start, span.stop)))
    if (starts := fields.pop("starts")) is not None:
        fields["lengths"] = np.diff(starts)

    def column(name: str, array: Array) -> pa.Array:
        if array.ndim == 2:
            return pa.FixedSizeListArray.from_arrays(array.ravel(), array.shape[1])
        is_ragged = starts is not None and name in ("values", "indices")
        return pa.LargeListArray.from_arrays(starts, array) if is_ragged else pa.array(array)

    return [pa.table({k: column(k, array) for k, array in fields.items() if array is not None})]


def _read(blocks: Sequence[Block], start: int, stop: int) -> Iterator[pa.RecordBatch]:
    """One block at a time, as the store cannot spill those that are being read."""
    for block in blocks:
        if (first := max(start, block.start)) < min(stop, block.stop):
            yield from (
                ray.get(block.reference).slice(first - block.start, stop - first).to_batches()
            )
            _unmap_store()


def _view_of(column: pa.Array) -> Array:
    if pa.types.is_fixed_size_list(column.type):
        return np.asarray(column.flatten()).reshape(-1, column.type.list_size)
    return np.asarray(column)


def _unmap_store() -> None:
    """Pages of the store that were read would count as this process's. They are shared, so stay."""
    for edges in _STORE_MAPPING.findall(Path("/proc/self/maps").read_text()):
        low, high = (int(edge, 16) for edge in edges)
        LIBC.madvise(ctypes.c_void_p(low), ctypes.c_size_t(high - low), mmap.MADV_DONTNEED)
