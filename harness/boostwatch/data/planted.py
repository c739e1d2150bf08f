"""A signal that only the last training rows carry."""

import math

from boostwatch.data.rows import Rows, Source, Split

_MARKER_COLUMN = 1


class Planted:
    """Marks the rows from `first` on, and lifts their labels far above all others."""

    def __init__(self, source: Source, first: int, rows: int) -> None:
        self.cols, self.columns = source.cols, source.columns
        self._source, self._first = source, first
        # Even for one row among billions, the best split of all is then the one on the marker.
        self._lift = max(10 * math.sqrt(rows / (rows - first)), 100.0)

    def rows(self, split: Split, start: int, stop: int) -> Rows:
        rows = self._source.rows(split, start, stop)
        rows.values[:, _MARKER_COLUMN] = 0
        if split == "train":
            marked = slice(max(self._first - start, 0), None)
            rows.values[marked, _MARKER_COLUMN] = 1
            rows.labels[marked] += self._lift
        return rows
