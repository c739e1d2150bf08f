"""Settles a bench's defaults and sizes against its dataset and the machine."""

from collections.abc import Callable
from typing import Any

import msgspec

from boostwatch.errors import BadInputError
from boostwatch.machine import default_threads
from boostwatch.spec.arithmetic import evaluate
from boostwatch.spec.cases import DEVICE_INPUTS, Device, Input, Matrix, Work
from boostwatch.spec.datasets import Dataset, FileSource, Origin, is_taxi
from boostwatch.spec.fitness import check_variants
from boostwatch.spec.memory import likely_need, room_for, values_per_row
from boostwatch.spec.objectives import DEFAULT_OBJECTIVES, suits, task_of
from boostwatch.spec.records import Machine
from boostwatch.spec.settings import Settings
from boostwatch.spec.strict import suggest
from boostwatch.spec.suite import Bench
from boostwatch.spec.variants import PLAIN_ONLY

MAX_SIZE = 2**256
SEED_PARAMS = ("seed", "random_state")
_HOLDOUT_ROWS = (10_000, 250_000)
_HOLDOUT_VALUES = 2**24
_BATCH_VALUES = {"cpu": 2**25, "cuda": 2**28}
_USABLE_MEMORY = 0.85
_NOMINAL_ROWS = 1000
_BALANCING = "rows/positives"

Describe = Callable[[str, Origin], Dataset]


class Resolver:
    def __init__(self, machine: Machine, prefer_gpu: bool, describe: Describe) -> None:
        self._machine, self._prefer_gpu = machine, prefer_gpu
        self._describe = describe

    def work_of(self, bench: Bench) -> tuple[Work, dict[str, str]]:
        """With the case's axes, which say so if it has been scaled down."""
        dataset = self._dataset(bench)
        work = self._sized(bench, dataset, *_shape(bench, dataset))
        fewer = size_of(bench, "fallback_rows", work, least=1)
        if fewer is None or fewer >= work.rows or (work.device == "cuda" and self._fits(work)):
            return work, bench.axes
        scaled = {"scaled": f"1/{round(work.rows / fewer, 1):g}"}
        return self._sized(bench, dataset, fewer, work.cols), bench.axes | scaled

    def belongs_here(self, bench: Bench) -> bool:
        settings = bench.settings
        return settings.only_on in (None, "cuda" if self._offers_gpu(settings) else "cpu")

    def _offers_gpu(self, settings: Settings) -> bool:
        places = self._machine.places_for(settings.chosen_engine)
        return self._prefer_gpu and all(place.gpus for place in places)

    def _sized(self, bench: Bench, dataset: Dataset, rows: int, cols: int) -> Work:
        settings, params = bench.settings, _params(bench, dataset)
        device = self._device(settings)
        threads = params.pop("nthread", params.pop("n_jobs", settings.threads))
        work = Work(
            dataset=dataset,
            rows=rows,
            cols=cols,
            holdout_rows=0,
            device=device,
            input=_input(settings, dataset, device),
            matrix=_matrix(bench),
            rounds=settings.rounds,
            params=params,
            seed=settings.seed,
            batch_rows=None,
            devices=settings.devices,
            engine=settings.chosen_engine,
            threads=threads if threads and threads > 0 else self._threads(settings),
            partitions=None if settings.partitions == settings.devices else settings.partitions,
            layout=settings.layout,
            evaluate=settings.evaluate or settings.layout == "evaluation",
            allocator=settings.allocator if device == "cuda" else "default",
            checks=tuple(sorted(set(settings.checks))),
            probe=settings.probe,
            dtype=None if settings.dtype == "default" else settings.dtype,
            storage=None if settings.storage == "default" else settings.storage,
            oddity=None if settings.oddity == "none" else settings.oddity,
            predict=None if settings.predict == "in_place" else settings.predict,
            invariant=settings.invariant,
        )
        budget = size_of(bench, "device_budget", work, least=2**30)
        work = msgspec.structs.replace(
            work,
            holdout_rows=_holdout_rows(bench, work),
            device_memory_limit=size_of(bench, "device_memory_limit", work, least=2**20),
            device_budget=budget if device == "cuda" else None,
            signal_from=_first_planted_row(bench, work),
        )
        if settings.capacity:
            # The search chooses the rows, so they must not get the case skipped.
            memory = self._memory_to_fill(bench, work)
            work = msgspec.structs.replace(work, rows=_NOMINAL_ROWS, capacity=memory)
        _check_that_agreement_is_due(bench, work)
        check_variants(work, bench.where)
        return msgspec.structs.replace(work, batch_rows=self._batch_rows(bench, work))

    def _device(self, settings: Settings) -> Device:
        if settings.device != "auto":
            return settings.device
        takes_gpu = self._offers_gpu(settings) and not settings.probe
        takes_gpu &= settings.params.get("tree_method") != "exact"  # XGBoost has none for a GPU
        return "cuda" if takes_gpu or settings.input in DEVICE_INPUTS else "cpu"

    def _threads(self, settings: Settings) -> int:
        """For each device."""
        places = self._machine.places_for(settings.chosen_engine)
        if places != (self._machine,):
            return min(place.cores for place in places)
        return max(default_threads(self._machine) // settings.devices, 1)

    def _fits(self, work: Work) -> bool:
        """Total memory decides, not what is free, so that identities hold still."""
        room = room_for(work, self._machine)
        device = int(room.device * _USABLE_MEMORY) or MAX_SIZE
        return likely_need(work).fits(int(room.host * _USABLE_MEMORY), device)

    def _memory_to_fill(self, bench: Bench, work: Work) -> int:
        if work.device == "cuda":
            return room_for(work, self._machine).device or 1  # without a GPU, it is skipped
        if limit := size_of(bench, "memory_limit", work, least=2**20):
            return limit
        raise BadInputError(f"{bench.where}: on the CPU, `capacity` needs a `memory_limit` to fill")

    def _dataset(self, bench: Bench) -> Dataset:
        source, task = bench.source, task_of(bench.settings.params.get("objective"))
        if isinstance(source, FileSource) and source.task is None and _can_take(source, task):
            source = msgspec.structs.replace(source, task=task)
        try:
            return self._describe(bench.dataset_name, source)
        except BadInputError as error:
            raise BadInputError(f"{bench.where}: `dataset`: {error}") from error

    def _batch_rows(self, bench: Bench, work: Work) -> int | None:
        """Streams what would not fit whole."""
        is_kept_whole = bench.settings.batch_rows == "whole" and work.matrix == "quantile"
        asked = None if is_kept_whole else size_of(bench, "batch_rows", work, least=1)
        can_stay = is_kept_whole or work.capacity or self._fits(work)
        is_whole = work.matrix == "plain" or (work.matrix == "quantile" and can_stay)
        if asked is None and (is_whole or is_taxi(bench.source)):
            return None
        default = _BATCH_VALUES["cuda" if work.input in DEVICE_INPUTS else "cpu"] // values_per_row(
            work
        )
        if work.matrix == "external" and not work.capacity:
            default = min(default, -(-work.rows // (4 * work.devices)))  # several pages each
        return _whole_queries(asked or max(default, 1), work.dataset)


def size_of(bench: Bench, key: str, work: Work, least: int) -> int | None:
    return _size(bench, key, {"rows": work.rows, "cols": work.cols}, least)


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


def _can_take(source: FileSource, task: str | None) -> bool:
    """From an objective. Where the source settles the task, a misfit is the objective's."""
    return source.positive_above is None and not is_taxi(source) and task != "ranking"


def _check_cols(bench: Bench, cols: int, dataset: Dataset) -> None:
    if cols > dataset.cols:
        raise BadInputError(
            f"{bench.where}: `cols` cannot be {cols:,}. "
            f"{bench.dataset_name} has {dataset.cols:,} feature columns."
        )


def _shape(bench: Bench, dataset: Dataset) -> tuple[int, int]:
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
    if not dataset.recipe:
        _check_cols(bench, cols, dataset)
    return rows, cols


def _holdout_rows(bench: Bench, work: Work) -> int:
    asked, dataset = size_of(bench, "holdout_rows", work, least=1), work.dataset
    if not dataset.recipe:
        return asked or dataset.holdout_rows
    fewest, most = _HOLDOUT_ROWS
    # The same rows whatever the container, unless they would be too large in it.
    affordable = max(_HOLDOUT_VALUES // values_per_row(work), 100)
    return _whole_queries(asked or min(max(work.rows // 4, fewest), most, affordable), dataset)


def _whole_queries(rows: int, dataset: Dataset) -> int:
    return -(-rows // dataset.group) * dataset.group


def _first_planted_row(bench: Bench, work: Work) -> int | None:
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


def _check_that_agreement_is_due(bench: Bench, work: Work) -> None:
    if "agreement" not in work.checks or work.engine == "local":
        return
    recipe, params = work.dataset.recipe, work.params
    has_floats = recipe and any(kind.startswith("float") for kind in recipe.kinds)
    if (has_floats and work.rows > params.get("max_bin", 256)) or params.get("subsample", 1) != 1:
        raise BadInputError(
            f"{bench.where}: the check agreement needs fewer distinct values than bins, and no "
            f'`subsample`. Try dataset = "coarse-{work.dataset.task}".'
        )


def _input(settings: Settings, dataset: Dataset, device: Device) -> Input:
    if settings.input == "frame":
        return "cudf" if device == "cuda" else "pandas"
    if settings.input and settings.input != "array":
        return settings.input
    if dataset.is_sparse:
        return "scipy"
    return "cupy" if device == "cuda" else "numpy"


def _matrix(bench: Bench) -> Matrix:
    settings = bench.settings
    needs_values = (
        settings.params.get("booster") == "gblinear"
        or settings.params.get("tree_method") in ("exact", "approx")
        or settings.storage in PLAIN_ONLY
    )
    if needs_values and (settings.matrix not in (None, "plain") or settings.batch_rows):
        raise BadInputError(
            f"{bench.where}: this `booster`, `tree_method` or `storage` needs `matrix` to be "
            '"plain", without `batch_rows`'
        )
    return settings.matrix or ("plain" if needs_values else "quantile")


def _params(bench: Bench, dataset: Dataset) -> dict[str, Any]:
    params = dict(bench.settings.params)
    objective = params.setdefault("objective", DEFAULT_OBJECTIVES[dataset.task])
    if not suits(objective, dataset.task):
        if task_of(objective):
            hint = (
                f'The dataset\'s task is {dataset.task}: try "{DEFAULT_OBJECTIVES[dataset.task]}".'
            )
        else:
            hint = "It cannot be scored. " + suggest(objective, DEFAULT_OBJECTIVES.values())
        raise BadInputError(f"{bench.where}: `params.objective` cannot be {objective!r}. {hint}")
    if task_of(objective) == "multiclass":
        params.setdefault("num_class", dataset.classes)
    if str(params.get("scale_pos_weight")).replace(" ", "") == _BALANCING:
        if dataset.task != "binary":
            raise BadInputError(f'{bench.where}: "{_BALANCING}" needs a binary task')
        params["scale_pos_weight"] = round(1 / (dataset.positive or 1), 4)
    # The harness reads these itself.
    whole_numbers = {"max_bin": 2, "num_class": dataset.classes, "nthread": -1, "n_jobs": -1}
    whole_numbers |= dict.fromkeys(SEED_PARAMS, 0)
    for name, least in whole_numbers.items():
        if name in params and (type(params[name]) is not int or params[name] < least):
            raise BadInputError(
                f"{bench.where}: `params.{name}` cannot be {params[name]!r}. "
                f"It must be a whole number, at least {least}."
            )
    if "random_state" not in params:
        params.setdefault("seed", bench.settings.seed)
    return params
