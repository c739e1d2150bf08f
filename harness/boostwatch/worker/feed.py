"""One device's data, in its container: whole, or one batch at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from boostwatch.data.backend import Array
from boostwatch.data.containers import contain, recast
from boostwatch.data.partitions import batches_of, held_by, training_range
from boostwatch.data.rows import Source, Split
from boostwatch.spec.cases import Work


@dataclass(frozen=True)
class Batch:
    features: Any
    labels: Array
    weights: Array | None
    queries: Array | None


def make_batch(work: Work, source: Source, split: Split, start: int, stop: int) -> Batch:
    rows = source.rows(split, start, stop)
    has_small_labels = work.input == "cudf" and 0 < work.dataset.classes < 128
    labels = rows.labels.astype("int8") if has_small_labels else rows.labels
    features = rows.values if work.dataset.raw_files else contain(rows, source, work.input)
    return Batch(recast(features, work), labels, rows.weights, rows.queries)


class Feed:
    def __init__(
        self,
        work: Work,
        rank: int,
        source: Source,
        making_data: Callable[[], AbstractContextManager[None]],
    ) -> None:
        """All data is made and freed inside `making_data`, which keeps it out of XGBoost's bill."""
        self.columns, self.rows = source.columns, training_range(rank, work)
        self._work, self._rank, self._source, self._making_data = work, rank, source, making_data
        # Some releases hold a batch until they are given the next.
        self._lent: deque[Batch] = deque()
        self.evaluation: Batch | None = None
        self.holdout = self.held_out(work.holdout_rows)
        with making_data():
            if work.evaluate:
                own = held_by(rank, work, "holdout", work.holdout_rows)
                self.evaluation = self.holdout[0]
                if len(own) > 1:
                    self.evaluation = self._batch("holdout", own[0].start, own[-1].stop)
            if work.batch_rows is None:
                self._lent.append(self._batch("train", self.rows.start, self.rows.stop))

    def held_out(self, rows: int) -> list[Batch]:
        """This device's partitions of the first `rows` held-out rows."""
        with self._making_data():
            own = held_by(self._rank, self._work, "holdout", rows)
            return [self._batch("holdout", part.start, part.stop) for part in own]

    def batches(self) -> Iterator[Batch]:
        if self._work.batch_rows is None:
            yield self._lent[0]
            return
        for start, stop in batches_of(self._work, self.rows):
            with self._making_data():
                if len(self._lent) == 2:
                    self._lent.popleft()
                self._lent.append(self._batch("train", start, stop))
            yield self._lent[-1]

    def close(self) -> None:
        with self._making_data():
            self._lent.clear()
            self.holdout, self.evaluation = [], None

    def _batch(self, split: Split, start: int, stop: int) -> Batch:
        return make_batch(self._work, self._source, split, start, stop)
