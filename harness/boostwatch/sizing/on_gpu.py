"""XGBoost 3.5's peaks on a GPU, above the data. The factors were measured on an H200."""

import math

from boostwatch.sizing.shape import Shape
from boostwatch.spec.cases import DEVICE_INPUTS

_SKETCH_WINDOW = 2**26
"""Values that are sorted at once."""
_CACHED_BYTES, _CACHED_NODES = 2**31, 4096
"""The most histograms that are kept."""
_RESERVED = 32 * 2**20


def gpu_peaks(shape: Shape, card: int) -> tuple[float, float, float]:
    """For the matrix, training and prediction."""
    work, rows = shape.work, shape.rows
    is_there = work.input in DEVICE_INPUTS
    labels, row = 4 * rows * (1 + work.dataset.weighted), _binned_bytes(shape)
    bins, working = row * rows, rows * _training_bytes(shape) + _histograms(shape)
    kept = labels + bins + shape.holdout * (4 * shape.outputs + (row + 4) * work.evaluate)
    copy = shape.batch * shape.frame_bytes * (work.input == "cudf")
    if work.matrix == "plain":
        entries = rows * 8 * shape.values
        held = (entries + 8 * rows) * is_there
        matrix = (held + labels + copy) * is_there
        if work.params.get("booster") == "gblinear":
            return matrix, matrix + 12 * rows * shape.outputs, matrix
        staged = min(entries, card / 16)  # a further copy, from which the bins are made
        binning = labels + max(_sketch(shape), bins + staged) + 20 * rows
        if work.params.get("tree_method") == "approx":
            binning += working  # it bins again in every round
        return matrix, held + max(binning, kept + working), held + kept
    if not is_there:
        return 0, kept + working, kept
    # Each batch is binned on its own, and then copied into the whole.
    if work.matrix == "external":
        binning = 2 * bins + 8 * shape.batch
    else:
        binning = bins + shape.batch * (row + 8) + labels * (shape.batch < rows)
    return labels + copy + max(_sketch(shape), binning), kept + working, kept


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
    """The first window of values alone, or a later one beside the summaries so far."""
    cols = shape.work.cols
    window, cells = min(shape.batch * cols, _SKETCH_WINDOW), shape.rows * cols
    per_cell = (24 if shape.work.dataset.weighted else 16) * shape.values / cols
    if cells <= window:
        return window * per_cell
    buffers = min(2.5 + 0.7 * math.ceil(cells / window), 6.4)
    later = min(cells - window, window) * per_cell + buffers * 16 * shape.summary_of(shape.rows)[0]
    return max(window * per_cell, later)


def _training_bytes(shape: Shape) -> float:
    """For each row: gradients, predictions and the row's place in the tree."""
    work, outputs = shape.work, shape.outputs
    size = 12 + 32 * outputs if shape.targets == outputs else 36 + 16 * outputs
    size += 35 * (work.dataset.task == "ranking")
    size += 28 * (work.params.get("sampling_method") == "gradient_based")
    return size + 4 * max(shape.param("num_parallel_tree", 1) - 1, 0)


def _histograms(shape: Shape) -> float:
    node = 16 * shape.total_bins * shape.targets
    nodes = shape.leaves / (1 if shape.work.params.get("grow_policy") == "lossguide" else 2)
    size = min(node * min(nodes, _CACHED_NODES), _CACHED_BYTES)
    # The buffer doubles, and the old one lives until it has been copied.
    return _RESERVED + (_RESERVED if size <= _RESERVED else size + max(size / 2, _RESERVED))
