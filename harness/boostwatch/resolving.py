"""Settles a bench's defaults and sizes against its dataset and the machine."""

from collections.abc import Callable

import msgspec

from boostwatch.errors import BadInputError
from boostwatch.machine import default_threads
from boostwatch.spec.cases import DEVICE_INPUTS, Device, Input, Matrix, Work
from boostwatch.spec.datasets import Dataset, FileSource, Origin, is_taxi
from boostwatch.spec.fitness import check_that_agreement_is_due, check_variants
from boostwatch.spec.memory import likely_need, room_for, values_per_row
from boostwatch.spec.objectives import params_for, task_of
from boostwatch.spec.records import Machine
from boostwatch.spec.settings import Settings
from boostwatch.spec.sizes import (
    MAX_SIZE,
    first_planted_row,
    holdout_rows_of,
    shape_of,
    size_of,
    whole_queries,
)
from boostwatch.spec.suite import Bench
from boostwatch.spec.variants import PLAIN_ONLY

_BATCH_VALUES = {"cpu": 2**25, "cuda": 2**28}
_USABLE_MEMORY = 0.85
_NOMINAL_ROWS = 1000

Describe = Callable[[str, Origin], Dataset]


class Resolver:
    def __init__(self, machine: Machine, prefer_gpu: bool, describe: Describe) -> None:
        self._machine, self._prefer_gpu = machine, prefer_gpu
        self._describe = describe

    def work_of(self, bench: Bench) -> tuple[Work, dict[str, str]]:
        """With the case's axes, which say so if it has been scaled down."""
        dataset = self._dataset(bench)
        work = self._sized(bench, dataset, *shape_of(bench, dataset))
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
        settings, params = bench.settings, params_for(bench.settings, dataset, bench.where)
        device = settings.chosen_device(self._offers_gpu(settings))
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
            workload=bench.workload,
        )
        budget = size_of(bench, "device_budget", work, least=2**30)
        work = msgspec.structs.replace(
            work,
            holdout_rows=holdout_rows_of(bench, work),
            device_memory_limit=size_of(bench, "device_memory_limit", work, least=2**20),
            device_budget=budget if device == "cuda" else None,
            signal_from=first_planted_row(bench, work),
        )
        if settings.capacity:
            # The search chooses the rows, so they must not get the case skipped.
            memory = self._memory_to_fill(bench, work)
            work = msgspec.structs.replace(work, rows=_NOMINAL_ROWS, capacity=memory)
        check_that_agreement_is_due(work, bench.where)
        check_variants(work, bench.where)
        return msgspec.structs.replace(work, batch_rows=self._batch_rows(bench, work))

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
        can_stay = is_kept_whole or work.capacity or work.workload or self._fits(work)
        is_whole = work.matrix == "plain" or (work.matrix == "quantile" and can_stay)
        if asked is None and (is_whole or is_taxi(bench.source)):
            return None
        values = _BATCH_VALUES["cuda" if work.input in DEVICE_INPUTS else "cpu"]
        default = values // values_per_row(work)
        if work.matrix == "external" and not work.capacity:
            default = min(default, -(-work.rows // (4 * work.devices)))  # several pages each
        return whole_queries(asked or max(default, 1), work.dataset)


def _can_take(source: FileSource, task: str | None) -> bool:
    """From an objective. Where the source settles the task, a misfit is the objective's."""
    return source.positive_above is None and not is_taxi(source) and task != "ranking"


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
