"""XGBoost 3.5's peaks on the host, above the data. The factors were measured, with glibc."""

from boostwatch.sizing.shape import Shape

_ENTRY = 8
"""A plain matrix's value, with its column."""
_SKETCH_RESIDUE = 0.4
"""The share of a freed sketch that stays resident."""


def cpu_peaks(shape: Shape) -> tuple[float, float, float]:
    """For the matrix, training and prediction."""
    work, rows = shape.work, shape.rows
    matrix, kept = host_matrix(shape)
    method, working = work.params.get("tree_method"), rows * _training_bytes(shape)
    residue = min(_SKETCH_RESIDUE * _sketch(shape), 12 * 2**20)
    if work.matrix != "plain":
        return matrix, kept + working + _histograms(shape), kept + residue
    columns = rows * shape.values * _ENTRY  # a second copy, sorted by column
    if work.params.get("booster") == "gblinear":
        return matrix, kept + columns + 12 * rows * shape.outputs, kept + columns
    if method == "exact":
        return matrix, kept + columns + working, kept + columns
    kept += columns * (method == "approx")
    bins = rows * binned_bytes(shape)
    training = max(_sketch(shape), bins + working + _histograms(shape))
    return matrix, kept + training, kept + bins + residue


def host_matrix(shape: Shape) -> tuple[float, float]:
    """The peak while a matrix is made from the host's data, and what it keeps."""
    work, rows = shape.work, shape.rows
    labels = 4 * (1 + work.dataset.weighted)
    both = rows + shape.holdout * work.evaluate
    if work.matrix == "plain":
        kept = both * (shape.values * _ENTRY + 8 + labels)
        return kept + 4 * rows, kept
    held = shape.batch if work.matrix == "external" else both
    kept, sketch = held * binned_bytes(shape) + both * labels, _sketch(shape)
    peak = max(sketch + rows * labels, kept + 8 * shape.batch + _SKETCH_RESIDUE * sketch)
    return peak + 4 * shape.batch * work.cols * (work.input in ("arrow", "polars")), kept


def binned_bytes(shape: Shape) -> float:
    """For each row. Bins are kept by row and by column."""
    cols, widest = shape.work.cols, max(bins for _, bins in shape.bins)
    width = 1 if widest <= 2**8 else 2 if widest <= 2**16 else 4
    if not shape.has_gaps:
        return 8 + 2 * cols * width
    by_column = shape.values * (width + 8) if shape.values < 0.2 * cols else cols * (width + 1 / 8)
    return 8 + 4 * shape.values + by_column


def _sketch(shape: Shape) -> float:
    entries, levels = shape.summary_of(shape.rows)
    return 16 * entries * (8 + levels)


def _training_bytes(shape: Shape) -> float:
    """For each row: gradients, predictions and the row's place in the tree."""
    more_trees = max(shape.param("num_parallel_tree", 1) - 1, 0)
    return 27 + 17 * shape.outputs + 7 * more_trees + 8 * (shape.work.dataset.task == "ranking")


def _histograms(shape: Shape) -> float:
    leaves = shape.leaves
    if shape.work.params.get("grow_policy") == "lossguide":
        nodes = 2.8 * leaves
    else:
        nodes = 1.6 * min(leaves, 64 * (leaves / 64) ** 0.85)  # deep trees do not fill up
    return 16 * shape.total_bins * shape.targets * float(nodes)
