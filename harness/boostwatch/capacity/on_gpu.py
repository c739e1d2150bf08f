"""XGBoost 3.5's peaks on a GPU, above the data."""

import math

from boostwatch.capacity.shape import Shape
from boostwatch.spec.cases import DEVICE_INPUTS

_SKETCH_WINDOW = 2**26
"""Values that are sorted at once."""
_HISTOGRAM_CACHE = 2**31
_RESERVED = 48 * 2**20


def gpu_peaks(shape: Shape) -> tuple[float, float, float]:
    """For the matrix, training and prediction."""
    work, rows = shape.work, shape.rows
    is_there = work.input in DEVICE_INPUTS
    labels = 4 * rows * (1 + work.dataset.weighted)
    row, working = _binned_bytes(shape), rows * _training_bytes(shape) + _histograms(shape)
    bins = row * (shape.batch if work.matrix == "external" else rows)
    kept = labels + bins + (row + 4) * shape.holdout * work.evaluate
    if work.matrix == "plain":
        entries = rows * (8 * shape.values + 8)
        held = entries * is_there
        training = held + max(labels + _sketch(shape), kept + working)
        return (held + labels) * is_there, training, held + kept
    if not is_there:
        return 0, kept + working, kept
    # Each batch is binned on its own, and then copied into the whole.
    matrix = labels + max(_sketch(shape), bins + shape.batch * (row + 8))
    return matrix, kept + working, kept


def _binned_bytes(shape: Shape) -> float:
    """For each row of the ELLPACK page, which gives every row the room of the fullest."""
    cols, stored = shape.work.cols, shape.work.dataset.stored_per_row(shape.work.cols)
    present = shape.values / stored
    spread = math.sqrt(stored * present * (1 - present) * 1.75 * math.log(shape.rows + 1))
    has_full_row = shape.rows * present**stored >= 1
    if stored == cols and (has_full_row or not shape.has_gaps):
        return sum(n * (bins + shape.has_gaps - 1).bit_length() for n, bins in shape.bins) / 8
    return min(shape.values + spread, stored) * int(shape.total_bins).bit_length() / 8


def _sketch(shape: Shape) -> float:
    window = min(shape.batch * shape.work.cols, _SKETCH_WINDOW) * shape.values / shape.work.cols
    return window * (24 if shape.work.dataset.weighted else 16)


def _training_bytes(shape: Shape) -> float:
    """For each row: gradients, predictions and the row's place in the tree."""
    return 18 + 28 * shape.outputs


def _histograms(shape: Shape) -> float:
    return _RESERVED + min(16 * shape.total_bins * shape.targets * shape.leaves, _HISTOGRAM_CACHE)
