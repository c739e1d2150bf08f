"""The steps of one case: data, matrix, train, predict, score."""

import contextlib
import gc
import math
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import msgspec
import numpy as np

from boostwatch.data.backend import Array, to_host
from boostwatch.data.sources import open_source
from boostwatch.spec.cases import Work
from boostwatch.spec.records import XGBOOST_PHASES, Phase, Problem, Samples
from boostwatch.spec.strict import ignored_parameter_hint
from boostwatch.worker import bridge, scoring
from boostwatch.worker.feed import Feed
from boostwatch.worker.meters import LeakMeter, PeakMeter, Phases, ResidentMemory, Stopwatch
from boostwatch.worker.protocol import Beacon, ProblemError, Profile, Time

if TYPE_CHECKING:
    from boostwatch.worker.gpu import OpenGpu

REHEARSAL_ROWS = 512
REHEARSAL_ROUNDS = 2
LEAK_CALLS = 3
BURST_SECONDS = 0.02


class Trial:
    """One case in one process: a rehearsal, a pass for memory and loss, then timed passes.

    The second pass is also the warm-up, and no memory meter runs during a timed one.
    """

    def __init__(self, request: Profile, beacon: Beacon, scratch: Path) -> None:
        self._work, self._beacon, self._scratch = request.work, beacon, scratch
        self._gpu: OpenGpu | None = None
        if request.gpu:
            from boostwatch.worker import gpu

            self._gpu = gpu.OpenGpu(request.gpu)
        synchronize = self._gpu.synchronize if self._gpu else lambda: None
        self._phases = Phases(beacon, request.timeout, synchronize)
        self._phases.announce("data")
        self._source = open_source(self._work)
        if reason := bridge.lacks(self._work, self._source.columns):
            raise ProblemError(Problem.skip("nobody", reason))
        self._scored: Array = None

    def profile(self) -> Samples:
        gpu, values, models = self._gpu, dict[str, float](), list[bridge.Booster]()
        peaks = {"device": PeakMeter(gpu)} if gpu else {}
        self._phases.announce("setup")
        with gpu.watched(self._beacon.note_refusal) if gpu else contextlib.nullcontext():
            # XGBoost caches device blocks, so those of the rehearsal have to be on its bill.
            self._phases.meters = list(peaks.values())
            self._rehearse()
            for meter in peaks.values():
                meter.peaks.clear()
            stopwatch = Stopwatch()
            self._phases.meters = [*peaks.values(), stopwatch]
            self._feed = self._open_feed(self._work)
            gc.collect()
            peaks["host"] = PeakMeter(ResidentMemory())
            self._phases.meters = list(peaks.values())
            predictions = self._run_pass(self._work, self._feed, models.append)
            self._model = models.pop()
            values |= self._predict_leaks()
        values |= self._score(predictions)
        if self._work.batch_rows is None:
            values["data_time"] = stopwatch.seconds["data"]
        for place, meter in peaks.items():
            values[f"{place}_peak"] = max(meter.peaks.values())
            values |= {f"{phase}_{place}_peak": meter.peaks[phase] for phase in XGBOOST_PHASES}
        if gpu:
            values["device_footprint"] = gpu.footprint
        self._leaks = LeakMeter(gpu.occupied if gpu else None)
        return {name: [value] for name, value in values.items()}

    def time(self, request: Time) -> Samples:
        samples: Samples = defaultdict(list)
        deadline = time.monotonic() + request.seconds
        for taken in range(request.most):
            if taken >= request.fewest and time.monotonic() >= deadline:
                break
            values = self._time_alone(request.only) if request.only else self._time_pass()
            # This also collects the pass's garbage, so that the next does not pay for it.
            leaks = self._leaks.growth()
            values |= {} if request.only else leaks
            for name, value in values.items():
                samples[name].append(value)
        return samples

    def _time_pass(self) -> dict[str, float]:
        self._phases.meters = [stopwatch := Stopwatch()]
        scores = self._score(self._run_pass(self._work, self._feed))
        return scores | {f"{phase}_time": seconds for phase, seconds in stopwatch.seconds.items()}

    def _time_alone(self, phase: Phase) -> dict[str, float]:
        """The fastest call of a burst, as threads that were just resumed take a while to spread."""
        deadline, fastest = time.monotonic() + BURST_SECONDS, math.inf
        while fastest == math.inf or time.monotonic() < deadline:
            self._phases.meters = [stopwatch := Stopwatch()]
            if phase == "matrix":
                self._make_matrix(self._work, self._feed)
            else:
                self._predict(self._work, self._feed, self._model)
            fastest = min(fastest, stopwatch.seconds[phase])
        return {f"{phase}_time": fastest}

    def _predict_leaks(self) -> dict[str, float]:
        """What every call keeps while the model lives. A cache that fills once is no leak."""
        meter, growths = LeakMeter(self._gpu.level if self._gpu else None), []
        for _ in range(LEAK_CALLS):
            self._phases.announce("predict")
            bridge.predict(self._work, self._model, self._feed.holdout.features)
            growths.append(meter.growth())
        return {f"predict_{name}": min(growth[name] for growth in growths) for name in growths[0]}

    def _open_feed(self, work: Work) -> Feed:
        return Feed(work, self._source, lambda: self._phases.measure("data"))

    def _rehearse(self) -> None:
        """A tiny pass. It loads code that would count as host memory, and checks the parameters."""
        work = msgspec.structs.replace(
            self._work,
            rows=min(self._work.rows, REHEARSAL_ROWS),
            holdout_rows=min(self._work.holdout_rows, REHEARSAL_ROWS),
            rounds=min(self._work.rounds, REHEARSAL_ROUNDS),
            params=bridge.audible(self._work.params),
        )
        ignored: list[str] = []
        names: list[str] = []
        feed = self._open_feed(work)
        with bridge.noting_ignored(ignored):
            self._run_pass(work, feed, lambda booster: names.extend(bridge.parameters_of(booster)))
        feed.close()
        if ignored:
            cause = " ".join(
                f"XGBoost {bridge.VERSION_TEXT} ignores `params.{name}`. "
                + ignored_parameter_hint(name, names)
                for name in ignored
            )
            raise ProblemError(Problem("error", "suite", cause, "train"))

    def _run_pass(
        self, work: Work, feed: Feed, examine: Callable[[bridge.Booster], None] | None = None
    ) -> Array:
        """Returns the held-out predictions. The model is freed here, where its faults belong."""
        phases, params = self._phases, bridge.training_params(work)
        matrix = self._make_matrix(work, feed)
        with phases.measure("train"):
            booster = bridge.train(params, matrix, work.rounds)
        predictions = np.array(to_host(self._predict(work, feed, booster)))
        if examine:
            examine(booster)
        phases.announce("train")
        if (device := bridge.device_of(booster)) != work.device:
            _wrong("train", f"XGBoost fell back: it trained on {device}, not on {work.device}")
        if (rounds := bridge.rounds_of(booster)) != work.rounds:
            _wrong("train", f"the model has {rounds} rounds, not {work.rounds}")
        return predictions

    def _make_matrix(self, work: Work, feed: Feed) -> bridge.Matrix:
        make_matrix = bridge.matrix_maker(work, feed, self._scratch)
        with self._phases.measure("matrix"):
            matrix = make_matrix()
        if (shape := bridge.shape_of(matrix)) != (work.rows, work.cols) and work.rows:
            _wrong("matrix", f"the matrix has the shape {shape}, not {work.rows, work.cols}")
        return matrix

    def _predict(self, work: Work, feed: Feed, booster: bridge.Booster) -> Array:
        with self._phases.measure("predict"):
            return bridge.predict(work, booster, feed.holdout.features)

    def _score(self, predictions: Array) -> dict[str, float]:
        """Nothing, if these predictions have been scored already."""
        self._phases.announce("score")
        if np.array_equal(predictions, self._scored):
            return {}
        if predictions.shape != (shape := scoring.expected_shape(self._work)):
            _wrong("predict", f"the predictions have the shape {predictions.shape}, not {shape}")
        if broken := np.count_nonzero(~np.isfinite(predictions)):
            _wrong("predict", f"{broken} of {predictions.size} predictions are NaN or infinite")
        self._scored = predictions
        scores = scoring.score(self._work, self._feed.holdout, predictions)
        if not all(map(math.isfinite, scores.values())):
            _wrong("score", f"the scores are not finite: {scores}")
        return scores


def _wrong(phase: Phase, cause: str) -> NoReturn:
    raise ProblemError(Problem("wrong", "xgboost", cause, phase))
