"""One device's part of a case: data, matrix, train, predict. Every engine runs these."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from boostwatch.data.backend import Array, to_host
from boostwatch.data.rows import Source
from boostwatch.invariants import ways
from boostwatch.spec.cases import Work
from boostwatch.worker import arguments, bridge, checks, workloads
from boostwatch.worker.feed import Batch, Feed
from boostwatch.worker.meters import Phases
from boostwatch.worker.releases import VERSION


class Steps:
    def __init__(
        self, work: Work, rank: int, source: Source, phases: Phases, scratch: Path
    ) -> None:
        self._work, self._phases, self._scratch = work, phases, scratch
        bridge.choose_allocator(work)
        self.feed = Feed(work, rank, source, lambda: phases.measure("data"))
        self._used = self.feed.held_out(1) if str(work.predict).endswith("_rows") else None
        self._matrices: list[bridge.Matrix] = []
        self.model: bridge.Booster = None

    def make_matrix(self) -> None:
        if self._work.workload:
            return
        make_matrices = bridge.matrix_maker(self._work, self.feed, self._scratch)
        with self._phases.measure("matrix"):
            self._matrices = make_matrices()
        checks.check_counts(self._work, len(self.feed.rows), bridge.counts_of(self._matrices[0]))

    def train(self) -> bool:
        """Whether there is a model."""
        work, params = self._work, arguments.training_params(self._work, VERSION)
        self._phases.announce("train")
        self.model = None  # it is freed here, where its faults belong
        own = work.workload and workloads.trainer(work, self.feed)
        with self._phases.measure("train"):
            self.model = own() if own else bridge.train(params, self._matrices, work.rounds)
        if own:
            workloads.check_model(work, self.model)
        else:
            checks.check_model(work, *bridge.facts_of(self.model))
        return self.model is not None

    def predict(self, rows: int | None = None) -> list[Array]:
        """For each partition of the held-out rows, or of the first `rows` of them."""
        batches = self.feed.holdout if rows is None else self.feed.held_out(rows)
        blaming = workloads.blaming(self._work.workload, "predicting with the workload's model")
        with blaming, self._phases.measure("predict"):
            outputs = self.use_model(batches)
        if self._work.predict:  # the loss is still that of ordinary predictions
            outputs = self.predict_batches(batches)
        return [np.array(to_host(output)) for output in outputs]

    def use_model(self, batches: Sequence[Batch]) -> list[Array]:
        """The work of the predict phase."""
        work = self._work
        if not work.predict:
            return self.predict_batches(batches)
        way, options = getattr(ways, work.predict), arguments.plain_options(work, self.feed.columns)
        return [way(self.model, batch.features, options) for batch in self._used or batches]

    def predict_batches(self, batches: Sequence[Batch]) -> list[Array]:
        return [bridge.predict(self._work, self.model, batch.features) for batch in batches]

    def check_planted_signal(self) -> None:
        """Predicts all the training rows, so that prediction passes the boundary too."""
        self._phases.announce("predict")
        checks.check_planted(self._work, bridge.predict_matrix(self.model, self._matrices[0]))
        if self._work.batch_rows is None:
            checks.check_planted(self._work, self.predict_batches([*self.feed.batches()])[0])

    def free_matrix(self) -> None:
        self._phases.announce("matrix")
        self._matrices = []

    def run_all(self) -> list[Array]:
        self.make_matrix()
        predictions = self.predict() if self.train() else []
        self.free_matrix()
        return predictions
