"""The steps of one case: data, matrix, train, predict, score."""

import contextlib
import gc
import math
import time
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import msgspec
import numpy as np

from boostwatch.data.backend import Array, to_host
from boostwatch.data.sources import open_source
from boostwatch.spec.cases import Work
from boostwatch.spec.records import XGBOOST_PHASES, Phase, Problem, Samples
from boostwatch.spec.strict import ignored_parameter_hint
from boostwatch.worker import bridge, scoring
from boostwatch.worker.feed import Feed
from boostwatch.worker.meters import PeakMeter, Phases, ResidentMemory, Stopwatch
from boostwatch.worker.protocol import Beacon, ProblemError, Profile, Time

if TYPE_CHECKING:
    from boostwatch.worker.gpu import OpenGpu

REHEARSAL_ROWS = 512
REHEARSAL_ROUNDS = 2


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
        self._params = bridge.training_params(self._work)
        self._scored: Array = None

    def profile(self) -> Samples:
        peaks = {"device": PeakMeter(self._gpu)} if self._gpu else {}
        self._phases.announce("setup")
        with (
            self._gpu.watched(self._beacon.note_refusal) if self._gpu else contextlib.nullcontext()
        ):
            # XGBoost caches device blocks, so those of the rehearsal have to be on its bill.
            self._phases.meters = list(peaks.values())
            self._rehearse()
            for meter in peaks.values():
                meter.peaks.clear()
            stopwatch = Stopwatch()
            self._phases.meters = [*peaks.values(), stopwatch]
            self._feed = self._open_feed(self._work)
            peaks["host"] = PeakMeter(ResidentMemory())
            self._phases.meters = list(peaks.values())
            predictions, _ = self._run_pass(self._work, self._feed, self._params)
        values = self._score(predictions)
        if self._work.batch_rows is None:
            values["data_time"] = stopwatch.seconds["data"]
        for place, meter in peaks.items():
            values[f"{place}_peak"] = max(meter.peaks.values())
            values |= {f"{phase}_{place}_peak": meter.peaks[phase] for phase in XGBOOST_PHASES}
        if self._gpu:
            values["device_footprint"] = self._gpu.footprint
        return {name: [value] for name, value in values.items()}

    def time(self, request: Time) -> Samples:
        samples: Samples = defaultdict(list)
        deadline = time.monotonic() + request.seconds
        for taken in range(request.most):
            if taken >= request.fewest and time.monotonic() >= deadline:
                break
            stopwatch = Stopwatch()
            self._phases.meters = [stopwatch]
            predictions, _ = self._run_pass(self._work, self._feed, self._params)
            values = self._score(predictions)
            values |= {f"{phase}_time": seconds for phase, seconds in stopwatch.seconds.items()}
            for name, value in values.items():
                samples[name].append(value)
        return samples

    def _open_feed(self, work: Work) -> Feed:
        return Feed(work, self._source, lambda: self._phases.measure("data"))

    def _rehearse(self) -> None:
        """A tiny pass. It loads code that would count as host memory, and checks the parameters."""
        work = msgspec.structs.replace(
            self._work,
            rows=min(self._work.rows, REHEARSAL_ROWS),
            holdout_rows=min(self._work.holdout_rows, REHEARSAL_ROWS),
            rounds=min(self._work.rounds, REHEARSAL_ROUNDS),
        )
        ignored: list[str] = []
        feed = self._open_feed(work)
        with bridge.noting_ignored(ignored):
            _, config = self._run_pass(work, feed, bridge.audible(self._params))
        feed.close()
        if ignored:
            cause = " ".join(
                f"XGBoost {bridge.VERSION_TEXT} ignores `params.{name}`. "
                + ignored_parameter_hint(name, bridge.parameter_names(config))
                for name in ignored
            )
            raise ProblemError(Problem("error", "suite", cause, "train"))

    def _run_pass(self, work: Work, feed: Feed, params: dict[str, Any]) -> tuple[Array, str]:
        """Returns the held-out predictions, and the model's configuration."""
        phases = self._phases
        make_matrix = bridge.matrix_maker(work, feed, self._scratch)
        # Garbage from earlier passes must not be freed at this one's expense.
        gc.collect()
        with phases.measure("matrix"):
            matrix = make_matrix()
        if (shape := bridge.shape_of(matrix)) != (work.rows, work.cols) and work.rows:
            _wrong("matrix", f"the matrix has the shape {shape}, not {work.rows, work.cols}")
        with phases.measure("train"):
            booster = bridge.train(params, matrix, work.rounds)
        with phases.measure("predict"):
            predictions = bridge.predict(work, booster, feed.holdout.features)
        predictions = np.array(to_host(predictions))
        phases.announce("train")
        config = bridge.config_of(booster)
        if (device := bridge.device_in(config)) != work.device:
            _wrong("train", f"XGBoost fell back: it trained on {device}, not on {work.device}")
        if (rounds := bridge.rounds_of(booster)) != work.rounds:
            _wrong("train", f"the model has {rounds} rounds, not {work.rounds}")
        return predictions, config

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
