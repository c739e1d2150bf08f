"""How much memory a case needs, from its shape alone. The arithmetic is exact at any size."""

from msgspec import Struct

from boostwatch.spec.cases import DEVICE_INPUTS, Work
from boostwatch.spec.records import Machine

RMM_POOL_BYTES = 2**30
"""At the start. It grows as needed."""
_BYTES_PER_VALUE = {"numpy": 4, "cupy": 4, "cudf": 8, "scipy": 8}
_FRAME_BYTES_PER_VALUE = 12  # a frame is built from two copies of its values
_CUDA_CONTEXT = 700 * 2**20
_LARGEST_SKETCH = 2**32


class Need(Struct, frozen=True):
    """Over all of a case's devices."""

    host: int
    device: int

    def fits(self, host: int, device: int) -> bool:
        return self.host <= host and self.device <= device


def room_for(work: Work, machine: Machine) -> Need:
    """What the case's machines and devices have together."""
    places = machine.places_for(work.engine)[: work.devices]
    gpus = [gpu for place in places for gpu in place.gpus][: work.devices]
    return Need(
        sum({place.host: place.memory for place in places}.values()),
        sum(min(gpu.memory, work.device_budget or gpu.memory) for gpu in gpus),
    )


def values_per_row(work: Work) -> int:
    """In the container. Only SciPy's leaves out what a sparse dataset does not store."""
    return _stored_per_row(work) if work.input == "scipy" else work.cols


def least_need(work: Work) -> Need:
    """What no build could do without: the data, the binned matrix and the gradients."""
    if work.probe:
        return Need(12 * work.rows if work.probe == "sparse" else 0, 0)
    rows_held = min(2 * work.devices * (work.batch_rows or work.rows), work.rows)
    values = (rows_held + work.holdout_rows) * values_per_row(work)
    data = values * _BYTES_PER_VALUE.get(work.input, _FRAME_BYTES_PER_VALUE)
    if work.dataset.recipe and "float64" in work.dataset.recipe.kinds:
        data += 8 * values  # they are made as float32 first
    cells = work.rows * _stored_per_row(work)
    outputs = work.params.get("num_class", 1)
    trainer = work.rows * (4 + 12 * outputs) + 100 * work.cols
    host = 8 * cells if work.matrix == "plain" and work.input not in DEVICE_INPUTS else 0
    if work.matrix != "external":
        trainer += (
            cells * min(max(int(work.params.get("max_bin", 256)) - 1, 1).bit_length(), 8) // 8
        )
    if work.device == "cpu":
        return Need(host + data + trainer, 0)
    if work.input in DEVICE_INPUTS:
        return Need(host, data + trainer + (8 * cells if work.matrix == "plain" else 0))
    return Need(host + data, trainer)


def likely_need(work: Work) -> Need:
    """Adds the working space that recent releases take."""
    least = least_need(work)
    if work.probe:
        return least
    cells = work.rows * _stored_per_row(work)
    recipe = work.dataset.recipe
    has_gaps = not recipe or recipe.missing > 0 or recipe.density < 1
    pages = cells if work.matrix == "external" else 0
    if work.engine == "ray" and not work.batch_rows:
        # The object store has a copy, and rows pass through the host on their way to a GPU.
        least = Need(least.host + cells * (8 if work.input in DEVICE_INPUTS else 4), least.device)
    if work.device == "cpu":
        # Bins take four bytes once any value is missing, and are kept by row and by column.
        return Need(least.host + (cells - pages) * (7 if has_gaps else 1) + 16 * work.rows, 0)
    at_once = min(work.batch_rows or work.rows, work.rows // work.devices) * _stored_per_row(work)
    sketch = min(12 * at_once, _LARGEST_SKETCH)
    staged = 0 if work.input in DEVICE_INPUTS else cells * (4 if has_gaps else 1)
    return Need(least.host + pages + staged, least.device + work.devices * (sketch + _CUDA_CONTEXT))


def _stored_per_row(work: Work) -> int:
    return work.dataset.stored_per_row(work.cols)
