"""Shuffles more rows than fit in memory, by sorting them on a hash."""

from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from boostwatch.data.kernels import GAMMA, bits_at

RUN_BYTES = 2**25


class Shuffle:
    """The order depends only on each row's number, or on its `group`, whose rows stay together."""

    def __init__(self, scratch: Path, pool: Executor) -> None:
        """`pool` sorts one run while the caller works on the next."""
        self._pool, self._spilling = pool, pool.submit(lambda: None)
        self._scratch, self._rows, self._held_bytes = scratch, 0, 0
        self._held: list[pa.Table] = []
        self._runs: dict[Path, range] = {}

    def add(self, block: pa.Table) -> None:
        numbers = np.arange(self._rows, self._rows + len(block), dtype=np.uint64)
        keys = block["group"].to_numpy() if "group" in block.schema.names else row_keys(numbers)
        self._held.append(block.append_column("row", [numbers]).append_column("key", [keys]))
        self._rows += len(block)
        self._held_bytes += self._held[-1].get_total_buffer_size()
        if self._held_bytes >= RUN_BYTES:
            self._spill()

    def rows_among(self, wanted: range) -> Iterator[pa.Table]:
        """Those rows, shuffled, about a run's worth at a time."""
        self._spill()
        self._spilling.result()
        runs = {
            path: rows
            for path, rows in self._runs.items()
            if rows.start < wanted.stop and wanted.start < rows.stop
        }

        def merge(share: int) -> pa.Table:
            keys = range(2**64 * share // len(runs), 2**64 * (share + 1) // len(runs))
            merged = pa.concat_tables(_part_of(path, keys) for path in runs)
            numbers = merged["row"].to_numpy()
            order = _order(merged)
            return merged.take(order[((wanted.start <= numbers) & (numbers < wanted.stop))[order]])

        for first in range(0, len(runs), 2):
            yield from filter(len, self._pool.map(merge, range(len(runs))[first : first + 2]))

    def _spill(self) -> None:
        if not self._held:
            return
        run, self._held, self._held_bytes = pa.concat_tables(self._held), [], 0
        path = self._scratch / f"{len(self._runs)}.arrow"
        self._spilling.result()
        self._spilling = self._pool.submit(_write_sorted, run, path)
        self._runs[path] = range(self._rows - len(run), self._rows)


def row_keys(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """No two rows get the same."""
    return np.asarray(bits_at(GAMMA, numbers))


def _write_sorted(run: pa.Table, path: Path) -> None:
    with pa.ipc.new_file(path, run.schema) as writer:
        writer.write_table(run.take(_order(run)).combine_chunks())


def _order(table: pa.Table) -> NDArray[np.intp]:
    # Only a group's rows share a key, and the stable sort is several times slower.
    kind = "stable" if "group" in table.schema.names else "quicksort"
    order: NDArray[np.intp] = table["key"].to_numpy().argsort(kind=kind)
    return order


def _part_of(path: Path, keys: range) -> pa.Table:
    """A copy, so that the rest of the run does not stay mapped."""
    with pa.memory_map(str(path)) as file:
        run = pa.ipc.open_file(file).get_batch(0)
        sorted_keys = run["key"].to_numpy()
        start = sorted_keys.searchsorted(np.uint64(keys.start))
        stop = sorted_keys.searchsorted(np.uint64(keys.stop - 1), "right")
        return pa.table(pa.concat_batches([run[start:stop]]))
