"""A bench's sizes, from what it writes and from its dataset."""

from boostwatch.errors import BadInputError
from boostwatch.spec.arithmetic import MAX_BITS, evaluate
from boostwatch.spec.cases import Work
from boostwatch.spec.datasets import Dataset
from boostwatch.spec.memory import values_per_row
from boostwatch.spec.suite import Bench

MAX_SIZE = 2**MAX_BITS
_HOLDOUT_ROWS = (10_000, 250_000)
_HOLDOUT_VALUES = 2**24


def size_of(bench: Bench, key: str, work: Work, least: int) -> int | None:
    return _size(bench, key, {"rows": work.rows, "cols": work.cols}, least)


def shape_of(bench: Bench, dataset: Dataset) -> tuple[int, int]:
    if "rows" in str(bench.settings.cols):
        rows = _size(bench, "rows", {}, least=0)
        cols = _size(bench, "cols", {"rows": dataset.rows if rows is None else rows}, least=1)
    else:
        cols = _size(bench, "cols", {}, least=1)
        rows = _size(bench, "rows", {"cols": cols or dataset.cols}, least=0)
    rows, cols = dataset.rows if rows is None else rows, cols or dataset.cols
    if (
        bench.settings.probe
        and max(rows, cols, rows * cols * (bench.settings.probe == "broadcast")) >= 2**63
    ):
        raise BadInputError(
            f"{bench.where}: no array has the shape {rows:,} x {cols:,}. Each side, and the "
            'elements of probe = "broadcast", must stay below 2^63.'
        )
    if not dataset.recipe and cols > dataset.cols:
        raise BadInputError(
            f"{bench.where}: `cols` cannot be {cols:,}. "
            f"{bench.dataset_name} has {dataset.cols:,} feature columns."
        )
    return rows, cols


def holdout_rows_of(bench: Bench, work: Work) -> int:
    asked, dataset = size_of(bench, "holdout_rows", work, least=1), work.dataset
    if not dataset.recipe:
        return asked or dataset.holdout_rows
    fewest, most = _HOLDOUT_ROWS
    # The same rows whatever the container, unless they would be too large in it.
    affordable = max(_HOLDOUT_VALUES // values_per_row(work), 100)
    return whole_queries(asked or min(max(work.rows // 4, fewest), most, affordable), dataset)


def whole_queries(rows: int, dataset: Dataset) -> int:
    return -(-rows // dataset.group) * dataset.group


def first_planted_row(bench: Bench, work: Work) -> int | None:
    """The first that lies wholly past the element `signal_from`, or else the last of all."""
    element, recipe = size_of(bench, "signal_from", work, least=1), work.dataset.recipe
    if element is None:
        return None
    is_dense = recipe and (recipe.missing, recipe.density, recipe.skew) == (0, 1, 0)
    is_plain = work.dataset.task == "regression" and work.params["objective"] == "reg:squarederror"
    if not (is_dense and is_plain and min(work.rows, work.cols) >= 2):
        raise BadInputError(
            f'{bench.where}: `signal_from` needs dataset = "regression" with its own objective, '
            "and at least 2 rows and 2 columns"
        )
    return min(-(-element // work.cols), work.rows - 1)


def _size(bench: Bench, key: str, names: dict[str, int], least: int) -> int | None:
    written = getattr(bench.settings, key)
    if written is None:
        return None
    try:
        size = evaluate(str(written), names | {"devices": bench.settings.devices})
        if not least <= size <= MAX_SIZE:
            raise ValueError(
                f"It must be at least {least}." if size < least else "It passes 2^256."
            )
    except ValueError as error:
        raise BadInputError(f"{bench.where}: `{key}` cannot be {written!r}. {error}") from error
    return size
