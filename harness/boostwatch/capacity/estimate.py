"""What XGBoost 3.5 allocates on a case's fullest device, worked out from the shape alone."""

from boostwatch.spec.cases import DEVICE_INPUTS, Work
from boostwatch.spec.memory import values_per_row

Sizes = dict[str, float]
"""Bytes, under the names of `Attempt.sizes`."""

_MIB = 2**20
_SKETCH_WINDOW = 2**26


def estimate(work: Work) -> Sizes:
    rows, stored = work.rows / work.devices, work.dataset.stored_per_row(work.cols)
    held = min(2 * (work.batch_rows or rows), rows) + work.holdout_rows
    data, cells = held * (4 * values_per_row(work) + 4), rows * stored
    sizes = {
        "resting_host": 200 * _MIB + data * (work.input not in DEVICE_INPUTS),
        "matrix_host_peak": (2 * cells + 12 * rows) * (work.device == "cpu"),
        "train_host_peak": (2 * cells + 40 * rows) * (work.device == "cpu"),
        "predict_host_peak": 0,
    }
    if work.device == "cuda":
        sketch = 16 * min(cells, _SKETCH_WINDOW)
        sizes |= {
            "resting_device": 680 * _MIB + data * (work.input in DEVICE_INPUTS),
            "matrix_device_peak": max(sketch, 2 * cells + 8 * rows) + 4 * rows,
            "train_device_peak": cells + 50 * rows,
            "predict_device_peak": cells + 4 * rows,
        }
        sizes["loading_device"] = sizes["resting_device"]
    return sizes | {"loading_host": sizes["resting_host"]}
