"""Runs a case through `xgboost.dask`, on collections whose partitions are pinned to workers."""

import contextlib
import gc
import importlib
import secrets
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import dask
import dask.array
import dask.dataframe
import distributed
import numpy as np

from boostwatch.data.backend import Array, to_host
from boostwatch.data.containers import FRAMES
from boostwatch.data.partitions import Partition, cut, training_range
from boostwatch.data.rows import Split
from boostwatch.data.sources import open_source
from boostwatch.engines.dask_station import DaskStation, witness_training
from boostwatch.engines.dask_team import DaskTeam
from boostwatch.spec.cases import Work
from boostwatch.spec.records import Phase, Problem
from boostwatch.worker import bridge, bridge_dask, checks
from boostwatch.worker.feed import Batch, make_batch
from boostwatch.worker.meters import Stopwatch
from boostwatch.worker.protocol import LOST_PEER, Beacon, ProblemError, Profile
from boostwatch.worker.scoring import Answers

_FIELDS = ("features", "labels", "weights", "queries")


class CollectionTeam(DaskTeam):
    """XGBoost's own tasks do the steps, and the stations only measure."""

    def __init__(self, request: Profile, beacon: Beacon) -> None:
        super().__init__(request, beacon)
        # Dask would otherwise change the type of categories' names.
        dask.config.set({"dataframe.convert-string": False})
        if request.work.input == "cudf":
            importlib.import_module("dask_cudf")
        bridge.choose_allocator(request.work)
        self._columns, self._tracker_host = self.first(
            lambda station: (station.source.columns, station.scheduler_host())
        )
        self._stopwatch = Stopwatch()
        self._data: dict[Split, Batch] = {}
        self._matrices: list[bridge.Matrix] = []
        self._model: bridge.Booster = None

    def load(self, work: Work) -> None:
        self.unload()
        self._work, training = work, cut(work, "train", work.rows)
        if work.layout == "evaluation":  # the others join only through the evaluation set
            training = [partition for partition in training if partition.rows] or training[:1]
        self._holders = {self._workers[partition.rank] for partition in training}
        with self._measuring("etl" if work.dataset.raw_files else "data"):
            self._data["train"] = self._collect("train", training)
            self._data["holdout"] = self._held_out(work.holdout_rows)

    def unload(self) -> None:
        if self._data:
            with self._measuring("data"):
                self._data, self._model = {}, None
                gc.collect()  # Dask's frames keep their partitions through cycles
                self._settle()

    def make_matrix(self) -> None:
        work, data = self._work, self._data
        with self._measuring("matrix"):
            self._matrices = bridge_dask.make_matrices(
                self._client, work, self._columns, data["train"], data["holdout"]
            )
        if bridge_dask.workers_of(self._matrices[0]) != self._holders:
            cause = "Dask moved partitions between workers: turn off its work stealing"
            raise ProblemError(Problem("error", "machine", cause, "matrix"))

    def train(self) -> bool:
        work, witness = self._work, partial(witness_training, self._work)
        with self._measuring("train"):
            try:
                self._model = bridge_dask.train(
                    self._client, work, self._matrices, self._tracker_host, witness
                )
            except Exception as error:
                if LOST_PEER.search(str(error)):
                    self.each(DaskStation.raise_own_error)
                raise
        witnessed = self.each(DaskStation.take_witnessed)
        self._check_world_sizes([size for size, _ in witnessed])
        for rank, (_, counts) in enumerate(witnessed):
            assert counts
            checks.check_counts(work, len(training_range(rank, work)), counts)
        if self._model is None and work.rows:
            checks.wrong("train", "training returned no model")
        return self._model is not None

    def predict(self, rows: int | None = None) -> Array:
        work, features = self._work, self._data["holdout"].features
        if rows is not None:
            self.announce("data")
            features = self._held_out(rows).features
        with self._measuring("predict"):
            model = self._client.scatter(self._model, workers=self._workers, hash=False)
            lazy = bridge_dask.predict(self._client, work, model, features)
            parts = _finished(self._client.compute([*np.ravel(lazy.to_delayed())]))
        return checks.joined(work, work.holdout_rows if rows is None else rows, self._fetch(parts))

    def free_matrix(self) -> None:
        self._matrices = []

    def answers(self) -> Answers:
        holdout = self._data["holdout"]

        def fetched(collection: Any) -> Array:
            if collection is None:
                return None
            parts = self._client.compute([*np.ravel(collection.to_delayed())])
            return np.concatenate(self._fetch(parts))

        return Answers(*map(fetched, (holdout.labels, holdout.weights, holdout.queries)))

    def take_seconds(self) -> dict[Phase, float]:
        return self._stopwatch.take()

    @contextlib.contextmanager
    def _measuring(self, phase: Phase) -> Iterator[None]:
        is_watched = self._driver is not None or self._work.device == "cuda"
        with self._driving(phase):
            if is_watched:
                self.each(DaskStation.begin_tasks)
            self._stopwatch.start()
            yield
            self._stopwatch.stop(phase)
            if is_watched:
                self.each(lambda station: station.end_tasks(phase))

    def _settle(self) -> None:
        """Waits until the workers have dropped what was released."""
        self._client.gather(
            [self._client.submit(int, pure=False, workers=[worker]) for worker in self._workers]
        )

    def _held_out(self, rows: int) -> Batch:
        return self._collect("holdout", cut(self._work, "holdout", rows))

    def _collect(self, split: Split, partitions: Sequence[Partition]) -> Batch:
        """A batch of Dask collections. Each partition is made on the worker that keeps it."""
        client, work, token = self._client, self._work, secrets.token_hex(8)
        fields = ["features", "labels"]
        has_odd_weights = split == "train" and str(work.oddity).endswith("_weights")
        fields += ["weights"] * (work.dataset.weighted or has_odd_weights)
        fields += ["queries"] * (work.dataset.task == "ranking")
        futures: dict[str, list[distributed.Future]] = {field: [] for field in fields}
        for number, partition in enumerate(partitions):
            pinned = {"workers": [self._workers[partition.rank]]}
            batch = client.submit(_make_partition, work, split, partition, pure=False, **pinned)
            for field in fields:
                key = (f"{field}-{token}", number, *[0] * (field == "features"))
                futures[field].append(client.submit(getattr, batch, field, key=key, **pinned))
        del batch
        _finished([future for field in fields for future in futures[field]])
        samples = client.submit(_emptied, [futures[field][0] for field in fields]).result()
        collections = {
            field: _collection(work, futures[field], sample, partitions)
            for field, sample in zip(fields, samples, strict=True)
        }
        _finished(client.futures_of(list(collections.values())))
        return Batch(*map(collections.get, _FIELDS))

    def _fetch(self, parts: list[distributed.Future]) -> list[Array]:
        arrays: list[Array] = self._client.gather(self._client.map(_as_array, parts, pure=False))
        return arrays


def _finished(futures: list[distributed.Future]) -> list[distributed.Future]:
    """Raises the first failure, and fetches nothing."""
    distributed.wait(futures)
    for future in futures:
        if future.status != "finished":
            future.result()
    return futures


def _collection(
    work: Work, futures: list[distributed.Future], sample: Any, partitions: Sequence[Partition]
) -> Any:
    if work.input in FRAMES:
        return dask.dataframe.from_delayed(futures, meta=sample, verify_meta=False).persist()
    chunks = (tuple(partition.rows for partition in partitions), *((n,) for n in sample.shape[1:]))
    graph = {future.key: future for future in futures}
    return dask.array.Array(graph, futures[0].key[0], chunks, meta=sample)


def _make_partition(work: Work, split: Split, partition: Partition) -> Batch:
    batch = make_batch(work, open_source(work), split, partition.start, partition.stop)
    if work.input not in FRAMES:
        return batch
    series = importlib.import_module(work.input).Series
    columns = (batch.labels, batch.weights, batch.queries)
    return Batch(batch.features, *(None if c is None else series(c) for c in columns))


def _emptied(parts: list[Any]) -> list[Any]:
    return [part[:0].copy() for part in parts]


def _as_array(part: Any) -> Array:
    return part.to_numpy() if hasattr(part, "to_numpy") else np.asarray(to_host(part))
