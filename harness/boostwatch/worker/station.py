"""A process that does one device's work: its GPU, its memory meters and its steps."""

import contextlib
import gc
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import msgspec

from boostwatch.data.backend import Array
from boostwatch.data.rows import Source
from boostwatch.data.sources import open_source
from boostwatch.spec.cases import Work
from boostwatch.spec.records import XGBOOST_PHASES, Phase, Problem, Timeline
from boostwatch.spec.strict import ignored_parameter_hint
from boostwatch.worker import bridge, releases, workloads
from boostwatch.worker.meters import LeakMeter, PeakMeter, Phases, ResidentMemory, Stopwatch
from boostwatch.worker.protocol import Beacon, ProblemError
from boostwatch.worker.steps import Steps
from boostwatch.worker.timeline import Recorder, resident_bytes

if TYPE_CHECKING:
    from boostwatch.worker.gpu import OpenGpu

LEAK_CALLS = 3

T = TypeVar("T")


class Usage(NamedTuple):
    """By place: `host`, and on a GPU `device`."""

    peaks: dict[str, dict[Phase, int]]
    highest: dict[str, int]
    """With the data."""
    footprint: int
    tops: dict[str, dict[Phase, int]]

    def trainer_peak(self, place: str) -> int:
        return max(self.peaks[place].get(phase, 0) for phase in XGBOOST_PHASES)

    def bases(self) -> dict[str, int]:
        """What `Attempt.sizes` holds beside the peaks."""
        sizes = {}
        for place, tops in self.tops.items():
            # The CUDA context and pools' spare blocks are in the footprint alone.
            unseen = max(self.footprint - max(tops.values()), 0) if place == "device" else 0
            top = max(tops.get(phase, 0) for phase in XGBOOST_PHASES)
            sizes[f"resting_{place}"] = unseen + top - self.trainer_peak(place)
            sizes[f"loading_{place}"] = unseen + max(tops.get("data", 0), tops.get("etl", 0))
        return sizes


class Station:
    def __init__(
        self,
        work: Work,
        rank: int,
        gpu: "OpenGpu | None",
        beacon: Beacon,
        timeout: float,
        scratch: Path,
    ) -> None:
        self._rank, self._gpu, self._beacon, self._scratch = rank, gpu, beacon, scratch
        self.phases = Phases(beacon, timeout, gpu.synchronize if gpu else lambda: None)
        self._peaks: dict[str, PeakMeter] = {}
        self._watching = contextlib.ExitStack()
        self._stopwatch = Stopwatch()
        self._recorder: Recorder | None = None
        self._set_meters()
        self.phases.announce("data")
        self.source = open_source(work)
        if reason := releases.lacks(work, self.source.columns):
            raise ProblemError(Problem.skip("nobody", reason))
        if work.workload:
            self.phases.announce("setup")
            workloads.load(work.workload)
        self._steps: Steps | None = None

    def do(self, step: Callable[["Station"], T]) -> T:
        return step(self)

    @property
    def steps(self) -> Steps:
        assert self._steps
        return self._steps

    def load(self, work: Work, source: Source | None = None) -> None:
        self.unload()
        self._steps = Steps(work, self._rank, source or self.source, self.phases, self._scratch)

    def unload(self) -> None:
        if self._steps:
            self._steps.feed.close()
        self._steps = None

    def run_alone(self, work: Work) -> Array:
        """The held-out predictions of one process that has all the rows."""
        return self._alone(work, lambda steps: steps.run_all()[0])

    def check_parameters(self, work: Work) -> None:
        """Trains alone, and refuses the parameters that XGBoost ignores."""

        def train(steps: Steps) -> list[str]:
            return bridge.parameters_of(steps.model) if steps.run_all() else []

        ignored: list[str] = []
        audible = msgspec.structs.replace(work, params=bridge.audible(work.params))
        with bridge.noting_ignored(ignored):
            names = self._alone(audible, train)
        if ignored:
            cause = " ".join(
                f"XGBoost {releases.VERSION_TEXT} ignores `params.{name}`. "
                + ignored_parameter_hint(name, names)
                for name in ignored
            )
            raise ProblemError(Problem("error", "suite", cause, "train"))

    def watch_device(self) -> None:
        device = {"device": self._gpu.take_recent_peak} if self._gpu else {}
        self._recorder = Recorder({"host": resident_bytes} | device)
        # On a user's cluster, the process outlives a case that fails.
        self._watching.callback(weakref.finalize(self, self._recorder.close))
        if self._gpu:
            self.phases.announce("setup")
            self._watching.enter_context(self._gpu.watched(self._beacon.note_refusal))
            self._peaks["device"] = PeakMeter(self._gpu)
            self._set_meters()

    def watch_host(self) -> None:
        self._peaks["host"] = PeakMeter(ResidentMemory())
        assert self._recorder
        self._recorder.begin()
        self._set_meters()

    def forget_set_up(self) -> None:
        """Once the data is there. What XGBoost has cached on the device stays on its bill."""
        gc.collect()
        self._peaks["host"].rebase()
        for meter in self._peaks.values():
            for phase in XGBOOST_PHASES:
                meter.peaks.pop(phase, None)

    def take_usage(self) -> Usage:
        return Usage(
            {place: dict(meter.peaks) for place, meter in self._peaks.items()},
            {place: meter.take_highest() for place, meter in self._peaks.items()},
            self._gpu.footprint if self._gpu else 0,
            {place: dict(meter.tops) for place, meter in self._peaks.items()},
        )

    def timeline(self) -> Timeline:
        assert self._recorder
        return self._recorder.timeline(self._rank)

    def stop_watching(self) -> None:
        self._watching.close()
        self._recorder = None
        self._peaks.clear()
        self._set_meters()

    def take_seconds(self) -> dict[Phase, float]:
        return self._stopwatch.take()

    def leak_meter(self) -> LeakMeter:
        """For whole passes, which are not watched."""
        return LeakMeter(self._gpu.occupied if self._gpu else None)

    def predict_leaks(self) -> dict[str, float]:
        """What every call keeps while the model lives. A cache that fills once is no leak."""
        meter, growths = LeakMeter(self._gpu.level if self._gpu else None), []
        for _ in range(LEAK_CALLS):
            self.phases.announce("predict")
            self.steps.use_model(self.steps.feed.holdout)
            growths.append(meter.growth())
        return {f"predict_{name}": min(growth[name] for growth in growths) for name in growths[0]}

    def _alone(self, work: Work, use: Callable[[Steps], T]) -> T:
        alone = msgspec.structs.replace(work, devices=1, partitions=None, signal_from=None)
        steps = Steps(alone, 0, self.source, self.phases, self._scratch)
        result = use(steps)
        steps.feed.close()
        return result

    def _set_meters(self) -> None:
        self.phases.meters = [
            *filter(None, [self._recorder]),
            *self._peaks.values(),
            self._stopwatch,
        ]
