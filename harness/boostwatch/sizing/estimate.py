"""The memory of a case's fullest device, from its shape alone."""

from boostwatch.sizing.on_cpu import cpu_peaks, host_matrix
from boostwatch.sizing.on_gpu import gpu_peaks
from boostwatch.sizing.shape import Shape
from boostwatch.spec.cases import DEVICE_INPUTS, Work
from boostwatch.spec.memory import values_per_row
from boostwatch.spec.records import XGBOOST_PHASES

Sizes = dict[str, float]
"""Bytes, under the names of `Attempt.sizes`."""

_MIB = 2**20
_PROCESS = {"cpu": 140 * _MIB, "cuda": 520 * _MIB}
_FRAME_LIBRARY = {"cpu": 60 * _MIB, "cuda": 180 * _MIB}
_USUAL_CARD = 80 * 2**30
_CUDA_CONTEXT = 680 * _MIB
_COPIES_TO_MAKE = {"numpy": 0, "cupy": 0, "cudf": 1, "scipy": 1.2, "pandas": 2}
"""Beside the data itself. Other frames take one."""


def estimate(work: Work, card: int = _USUAL_CARD) -> Sizes:
    """`card` is the GPU's whole memory, whatever the case's budget."""
    shape, is_gpu = Shape.of(work), work.device == "cuda"
    has_frames = work.input not in ("numpy", "cupy", "scipy") or work.engine != "local"
    resting = {"host": _PROCESS[work.device] + _FRAME_LIBRARY[work.device] * has_frames}
    peaks = {"host": _staging_peaks(shape) if is_gpu else cpu_peaks(shape)}
    if is_gpu:
        resting["device"], peaks["device"] = _CUDA_CONTEXT, gpu_peaks(shape, card)
    sizes: Sizes = {}
    for place, (matrix, train, predict) in peaks.items():
        has_data = (place == "device") == (work.input in DEVICE_INPUTS)
        held, passing = _data(shape) if has_data else (0, 0)
        sizes[f"resting_{place}"] = resting[place] + held
        sizes[f"loading_{place}"] = resting[place] + held + passing
        # `xgboost.dask` builds its matrix as it trains, and drops it afterwards.
        own = (0, max(matrix, train), 0) if work.uses_collections else (matrix, train, predict)
        sizes |= {f"{p}_{place}_peak": size for p, size in zip(XGBOOST_PHASES, own, strict=True)}
    return sizes


def _data(shape: Shape) -> tuple[float, float]:
    """What the rows occupy in their container, and what making them takes besides."""
    work, recipe = shape.work, shape.work.dataset.recipe
    row = 8 * shape.values + 4 if work.input == "scipy" else 4 * values_per_row(work)
    passing = row * _COPIES_TO_MAKE.get(work.input, 1)
    if recipe and "float64" in recipe.kinds:
        row, passing = 2 * row, passing + row
    row += 4 + 4 * work.dataset.weighted + 8 * (work.dataset.task == "ranking")
    return (min(2 * shape.batch, shape.rows) + shape.holdout) * row, shape.batch * passing


def _staging_peaks(shape: Shape) -> tuple[float, float, float]:
    """What a case on the GPU takes of the host's memory."""
    work = shape.work
    if work.input not in DEVICE_INPUTS:
        matrix, kept = host_matrix(shape)
        return matrix, kept + 8 * shape.rows * shape.outputs, kept
    kept = 8 * shape.rows * (work.matrix == "plain")
    summary, _ = shape.summary_of(shape.rows)
    return kept + 16 * summary, kept + 8 * shape.rows * shape.outputs + 8 * _MIB, kept
