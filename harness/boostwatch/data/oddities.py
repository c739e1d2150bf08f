"""Degenerate rows and labels, made from a recipe's. Each depends only on a row's position."""

import math
from dataclasses import replace

import numpy as np

from boostwatch.data.rows import Rows, Source, Split
from boostwatch.spec.variants import Oddity


class Odd:
    def __init__(self, source: Source, oddity: Oddity, rows: int) -> None:
        self.cols, self.columns = source.cols, source.columns
        self._source, self._oddity, self._rows = source, oddity, rows

    def rows(self, split: Split, start: int, stop: int) -> Rows:
        rows, is_training = self._source.rows(split, start, stop), split == "train"
        values, labels = rows.values, rows.labels
        thirds = slice(-start % 3, None, 3)
        match self._oddity:
            case "constant_column" if is_training:
                values[:, 0] = 1
            case "constant_rows" if is_training:
                values[:] = 1
            case "twin_columns":
                values[:, len(self.columns) :: len(self.columns)] = values[:, :1]
            case "many_zeros":
                values[values < 0.7] = 0
            case "empty_column" if is_training:
                values[:, -1] = math.nan
            case "empty_rows":
                values[thirds] = math.nan
            case "all_missing" if is_training:
                values[:] = math.nan
            case "early_gaps" if is_training:
                values[: max(self._rows // 4 - start, 0), ::2] = math.nan
            case "unseen_gaps" if not is_training:
                values[thirds, ::2] = math.nan
            case "huge_values":
                values[:] = (values - 0.5) * 1e38
            case "tiny_values":
                values *= 1e-30
            case "zero_labels" if is_training:
                labels[:] = 0
            case "one_labels" if is_training:
                labels[:] = 1
            case "rare_label" if is_training:
                labels[:] = 0
                labels[: int(start == 0)] = 1
            case "huge_labels":
                labels *= 1e6
            case "zero_weights" | "huge_weights" | "tiny_weights" if is_training:
                weights = np.ones_like(labels)
                weights[slice((1 - start) % 3, None, 3)] = 0 if self._oddity[0] == "z" else 2
                scale = {"huge_weights": 1e6, "tiny_weights": 1e-3}.get(self._oddity, 1)
                return replace(rows, weights=weights * scale)
        return rows
