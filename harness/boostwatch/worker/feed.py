"""A case's data, in its container: whole, or one batch at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from boostwatch.data.backend import Array
from boostwatch.data.containers import contain
from boostwatch.data.rows import Source, Split
from boostwatch.spec.cases import Work


@dataclass(frozen=True)
class Batch:
    features: Any
    labels: Array
    weights: Array | None
    queries: Array | None


class Feed:
    def __init__(
        self, work: Work, source: Source, making_data: Callable[[], AbstractContextManager[None]]
    ) -> None:
        """All data is made and freed inside `making_data`, which keeps it out of XGBoost's bill."""
        self.columns = source.columns
        self._work, self._source, self._making_data = work, source, making_data
        # Some releases hold a batch until they are given the next.
        self._lent: deque[Batch] = deque()
        with making_data():
            self.holdout = self._batch("holdout", 0, work.holdout_rows)
            if work.batch_rows is None:
                self._lent.append(self._batch("train", 0, work.rows))

    def batches(self) -> Iterator[Batch]:
        rows, step = self._work.rows, self._work.batch_rows
        if step is None:
            yield self._lent[0]
            return
        for start in range(0, max(rows, 1), step):
            with self._making_data():
                if len(self._lent) == 2:
                    self._lent.popleft()
                self._lent.append(self._batch("train", start, min(start + step, rows)))
            yield self._lent[-1]

    def close(self) -> None:
        with self._making_data():
            self._lent.clear()
            del self.holdout

    def _batch(self, split: Split, start: int, stop: int) -> Batch:
        rows = self._source.rows(split, start, stop)
        features = contain(rows, self._source, self._work.input)
        return Batch(features, rows.labels, rows.weights, rows.queries)
