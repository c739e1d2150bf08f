"""Measures one case on two builds, in turns."""

import contextlib
import math
import random
import statistics
import time
from collections.abc import Sequence

import psutil

from boostwatch.planning import PlannedCase
from boostwatch.spec.findings import Bout
from boostwatch.spec.records import Phase
from boostwatch.supervisor.measuring import Supervisor
from boostwatch.supervisor.sitting import Sitting
from boostwatch.worker.protocol import Time

_PAIRS = (3, 40)
_SECONDS = 0.4
"""The least time in a bout's timed passes. Beyond it, fresh processes tell more."""
_NOISY_GPU_SECONDS = 3.0
"""Unless they have to open CUDA, which takes two of them 2 s, and the passes still disagree."""
_PRECISE_PAIRS, _PRECISE_ERROR = 5, 0.005
_ALONE_SHARE = 0.3
"""Of the least time, for a phase that is repeated alone."""
_SLOW_SECONDS = 5.0
"""Passes that take this long are steady enough to need no more pairs in one process."""
_SHARED_MEMORY = 0.4


def hold_bout(
    base: Supervisor,
    head: Supervisor,
    planned: PlannedCase,
    timings: Sequence[Phase | None],
    patience: float,
) -> Bout:
    """`patience` is the share of the usual time for which noisy passes on a GPU go on."""
    gpus, work = planned.gpus_in(base.machine), planned.case.work
    room = psutil.virtual_memory().available, gpus[0].memory if gpus else 0
    can_share = work.engine == "local" and not work.device_budget
    with (head if base.obstacle(planned) else base).turn(planned):
        if planned.is_timed:
            for side in (base, head):
                side.cluster.stop()
        if work.capacity:
            return Bout(base.measure_now(planned), head.measure_now(planned))
        if planned.spares_base:
            return Bout.sparing_base(head.measure_now(planned), lambda: base.measure_now(planned))
        if can_share and planned.need.fits(*(int(size * _SHARED_MEMORY) for size in room)):
            bout = _side_by_side(base, head, planned, timings, patience * _NOISY_GPU_SECONDS)
            # The other worker's memory must not be what makes a case fail.
            if not {bout.base.outcome, bout.head.outcome} & {"host_oom", "device_oom"}:
                return bout
        return _one_after_the_other(base, head, planned)


def _side_by_side(
    base: Supervisor,
    head: Supervisor,
    planned: PlannedCase,
    timings: Sequence[Phase | None],
    noisy_seconds: float,
) -> Bout:
    sittings = [Sitting(base, planned), Sitting(head, planned)]
    first, second = random.sample(sittings, 2)
    with contextlib.closing(first), contextlib.closing(second):
        first.profile()
        first.pause()
        first.has_partner = second.has_partner = True
        second.profile()
        second.pause()
        for only in timings:
            _take_turns(sittings, planned, only, noisy_seconds)
        # A fault that takes a few calls to show may be in both builds.
        if first.problem or second.problem:
            for sitting in sittings:
                sitting.time(Time(2, 2))
    return Bout(*(sitting.record() for sitting in sittings))


def _take_turns(
    sittings: list[Sitting], planned: PlannedCase, only: Phase | None, noisy_seconds: float
) -> None:
    fewest, most = (planned.samples, planned.samples) if planned.samples else _PAIRS
    enough = _SECONDS * (_ALONE_SHARE if only else 1)
    started = time.monotonic()
    for pairs in range(1, most + 1):
        for sitting in random.sample(sittings, 2):
            if any(other.problem for other in sittings):
                return
            sitting.time(Time(1, 1, only=only, takes_turns=True))
            sitting.pause()
        seconds = time.monotonic() - started
        is_costly = planned.case.work.device == "cuda" and not only
        wanted = max(noisy_seconds, enough) if is_costly and not _is_precise(sittings) else enough
        if seconds >= (wanted if pairs >= fewest else _SLOW_SECONDS) and not planned.samples:
            return


def _is_precise(sittings: list[Sitting]) -> bool:
    """Only the scatter decides, so that stopping favours neither build."""
    base, head = (sitting.samples.get("train_time", []) for sitting in sittings)
    changes = [math.log(after / before) for before, after in zip(base, head, strict=False)]
    count = len(changes)
    return count >= _PRECISE_PAIRS and statistics.stdev(changes) < _PRECISE_ERROR * math.sqrt(count)


def _one_after_the_other(base: Supervisor, head: Supervisor, planned: PlannedCase) -> Bout:
    count, records = planned.samples or 2, {}
    for side in random.sample([base, head], 2):
        with contextlib.closing(Sitting(side, planned)) as sitting:
            sitting.profile()
            sitting.time(Time(count, count))
        records[side] = sitting.record()
        if planned.is_timed or planned.case.work.device == "cuda":
            side.cluster.stop()  # each bout needs fresh processes, and the other side the devices
    return Bout(records[base], records[head])
