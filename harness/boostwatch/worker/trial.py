"""What is done with one case, on any engine."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np

from boostwatch.data.backend import Array
from boostwatch.data.partitions import counts_to_reuse
from boostwatch.engines.team import Team
from boostwatch.spec.cases import REHEARSAL_ROWS, digest
from boostwatch.spec.records import XGBOOST_PHASES, Phase, Samples, Timeline
from boostwatch.worker import checks, holding, scoring
from boostwatch.worker.meters import LeakMeter
from boostwatch.worker.protocol import Profile, Time
from boostwatch.worker.station import Station, Usage

BURST_SECONDS = 0.02

_ACCEPTED: set[str] = set()
"""The parameters that this process has rehearsed."""


class Trial:
    """A rehearsal, a pass for memory, loss and the checks, then timed passes.

    The second pass is also the warm-up, and no memory meter runs during a timed one.
    """

    def __init__(self, request: Profile, team: Team) -> None:
        self._work, self._team, self._is_timed = request.work, team, request.is_timed
        self._scored: Array = None
        # On a cluster, Dask's own bookkeeping grows with every call.
        self._is_local = request.work.engine == "local"
        self._leaks: LeakMeter | None = None
        self.timelines: tuple[Timeline, ...] = ()

    def profile(self) -> Samples:
        work, team = self._work, self._team
        if self._is_timed or work.checks_memory:
            values, predictions = self._watched_pass()
        else:
            # Without the seed, or every bout would rehearse again.
            parameters = digest([work.device, work.reseeded(-work.seed).params])
            if parameters not in _ACCEPTED:
                self._rehearse(warm_up=False)
                _ACCEPTED.add(parameters)
            team.load(work)
            values, predictions = {}, self._run_pass(is_first=True)
        values |= team.figures() | self._score(predictions)
        if predictions is not None:
            self._check_answers(predictions)
        if self._is_timed and self._is_local:
            self._leaks = team.first(Station.leak_meter)
        return {name: [value] for name, value in values.items()}

    def time(self, request: Time) -> Samples:
        samples: Samples = defaultdict(list)
        deadline = time.monotonic() + request.seconds
        self._team.take_seconds()
        if self._leaks and request.takes_turns:
            self._leaks.growth()  # the GPU's level holds the other worker's memory too
        for taken in range(request.most):
            if taken >= request.fewest and time.monotonic() >= deadline:
                break
            values = self._time_alone(request.only) if request.only else self._time_pass()
            # This also collects the pass's garbage, so that the next does not pay for it.
            leaks = self._leaks.growth() if self._leaks else {}
            for name, value in (values if request.only else values | leaks).items():
                samples[name].append(value)
        return samples

    def _watched_pass(self) -> tuple[dict[str, float], Array]:
        work, team = self._work, self._team
        # XGBoost caches device blocks, so those of the rehearsal have to be on its bill.
        team.each(Station.watch_device)
        self._rehearse(warm_up=True)
        team.watch_host()
        team.take_seconds()
        team.load(work)
        is_made_later = work.batch_rows or work.dataset.raw_files
        values = {} if is_made_later else {"data_time": team.take_seconds()["data"]}
        team.each(Station.forget_set_up)
        predictions = self._run_pass(is_first=True)
        usages = team.each(Station.take_usage)
        self.timelines = tuple(team.each(Station.timeline))
        values |= _memory_figures(usages, by_worker=not self._is_local)
        if work.workload:
            absent = ("matrix_", "predict_") if predictions is None else "matrix_"
            values = {name: value for name, value in values.items() if not name.startswith(absent)}
        if work.capacity:
            values |= {name: max(u.bases()[name] for u in usages) for name in usages[0].bases()}
        if self._is_local and predictions is not None:
            values |= team.first(Station.predict_leaks)
            checks.check_equal("predict", team.predict(), predictions, "the model's first ones")
        if "balance" in work.checks:
            checks.check_balance(work, _trainer_peaks(usages))
        if "second_run" in work.checks:
            team.load(work)
            self._run_pass()
            for first, second in zip(usages, team.each(Station.take_usage), strict=True):
                for place, highest in first.highest.items():
                    checks.check_second_run(place, highest, second.highest[place])
        values |= team.stop_watching()
        if "driver" in work.checks:
            checks.check_driver(work, int(values["driver_host_peak"]))
        return values, predictions

    def _rehearse(self, warm_up: bool) -> None:
        """It loads code that would count as host memory, and checks the parameters."""
        work = self._work.rehearsal
        self._team.announce("train")
        # A fault that one process has with few rows would keep the cluster from being tried.
        enough = msgspec.structs.replace(work, rows=REHEARSAL_ROWS, batch_rows=None)
        alone = work if self._is_local else enough
        self._team.first(lambda station: station.check_parameters(alone))
        if warm_up and not self._is_local:
            self._team.load(work)
            self._run_pass()
            self._team.unload()

    def _run_pass(self, is_first: bool = False) -> Array:
        """The held-out predictions, or None where there is no model, as from no rows."""
        team = self._team
        team.make_matrix()
        predictions = team.predict() if team.train() else None
        if is_first and self._work.signal_from is not None:
            team.first(lambda station: station.steps.check_planted_signal())
        team.free_matrix()
        return predictions

    def _time_pass(self) -> dict[str, float]:
        if self._work.dataset.raw_files:
            self._team.unload()
            self._team.take_seconds()
            self._team.load(self._work)
        predictions = self._run_pass()
        times = {f"{phase}_time": seconds for phase, seconds in self._team.take_seconds().items()}
        return times | self._score(predictions)

    def _time_alone(self, phase: Phase) -> dict[str, float]:
        """The fastest call of a burst, as threads that were just resumed take a while to spread."""
        if self._work.workload and (phase == "matrix" or self._scored is None):
            return {}
        team, deadline, fastest = self._team, time.monotonic() + BURST_SECONDS, math.inf
        while fastest == math.inf or time.monotonic() < deadline:
            if phase == "matrix":
                team.make_matrix()
                team.free_matrix()
            else:
                team.predict()
            fastest = min(fastest, team.take_seconds()[phase])
        return {f"{phase}_time": fastest}

    def _check_answers(self, predictions: Array) -> None:
        work, team = self._work, self._team
        if "agreement" in work.checks:
            team.announce("train")
            alone = team.first(lambda station: station.run_alone(work))
            checks.check_equal("train", predictions, alone, "those of one process")
        if work.invariant:
            team.announce("train")
            holding.check_invariant(work)
        if "reuse" in work.checks:
            for rows in counts_to_reuse(work):
                others = f"the same rows' among all {work.holdout_rows}"
                checks.check_equal("predict", team.predict(rows), predictions[:rows], others)

    def _score(self, predictions: Array) -> dict[str, float]:
        """Nothing, if these predictions have been scored already."""
        self._team.announce("score")
        if predictions is None or np.array_equal(predictions, self._scored):
            return {}
        self._scored = predictions
        scores = scoring.score(self._work, self._team.answers(), predictions)
        if not all(map(math.isfinite, scores.values())):
            checks.wrong("score", f"the scores are not finite: {scores}")
        return scores


def _trainer_peaks(usages: Sequence[Usage]) -> list[int]:
    return [usage.trainer_peak("device" if "device" in usage.peaks else "host") for usage in usages]


def _memory_figures(usages: Sequence[Usage], by_worker: bool) -> dict[str, float]:
    """A case's figure is that of its fullest device."""
    values: defaultdict[str, float] = defaultdict(float)
    for rank, usage in enumerate(usages):
        own = {f"{place}_peak": usage.trainer_peak(place) for place in usage.peaks}
        own |= {"device_footprint": usage.footprint} if usage.footprint else {}
        values |= {f"worker{rank}_{name}": size for name, size in own.items() if by_worker}
        for place, peaks in usage.peaks.items():
            own |= {f"{phase}_{place}_peak": peaks.get(phase, 0) for phase in XGBOOST_PHASES}
            own |= {f"etl_{place}_peak": peaks["etl"]} if "etl" in peaks else {}
        for name, size in own.items():
            values[name] = max(values[name], size)
    if by_worker:
        peaks_by_rank = _trainer_peaks(usages)
        values["imbalance"] = max(max(peaks_by_rank) * len(usages) / max(sum(peaks_by_rank), 1), 1)
    return dict(values)
