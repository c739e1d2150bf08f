"""Measures one case on two builds, in turns."""

import contextlib
import random
import time

import psutil

from boostwatch.planning import PlannedCase
from boostwatch.spec.findings import Bout
from boostwatch.supervisor.measuring import Sitting, Supervisor
from boostwatch.worker.protocol import Time

_PAIRS = (3, 40)
_SECONDS = {"cpu": 0.4, "cuda": 1.2}
"""The least time in a bout's timed passes. It is about what starting its two workers costs."""
_SLOW_SECONDS = 5.0
"""Passes that take this long are steady enough to need no more pairs in one process."""
_SHARED_MEMORY = 0.4


def hold_bout(base: Supervisor, head: Supervisor, planned: PlannedCase) -> Bout:
    gpu = planned.gpu_in(base.machine)
    room = psutil.virtual_memory().available, gpu.memory if gpu else 0
    with (head if base.obstacle(planned) else base).turn(planned):
        if planned.need.fits(*(int(size * _SHARED_MEMORY) for size in room)):
            bout = _side_by_side(base, head, planned)
            # The other worker's memory must not be what makes a case fail.
            if not {bout.base.outcome, bout.head.outcome} & {"host_oom", "device_oom"}:
                return bout
        return _one_after_the_other(base, head, planned)


def _side_by_side(base: Supervisor, head: Supervisor, planned: PlannedCase) -> Bout:
    sittings = [Sitting(base, planned), Sitting(head, planned)]
    first, second = random.sample(sittings, 2)
    with contextlib.closing(first), contextlib.closing(second):
        first.profile()
        first.pause()
        first.has_partner = second.has_partner = True
        second.profile()
        second.pause()
        started, pairs = time.monotonic(), 0
        while not (first.problem or second.problem or _is_enough(planned, pairs, started)):
            for sitting in random.sample(sittings, 2):
                sitting.time(Time(1, 1))
                sitting.pause()
            pairs += 1
        # A fault that takes a few calls to show may be in both builds.
        if first.problem or second.problem:
            for sitting in sittings:
                sitting.time(Time(2, 2))
    return Bout(*(sitting.record() for sitting in sittings))


def _is_enough(planned: PlannedCase, pairs: int, started: float) -> bool:
    if planned.samples:
        return pairs >= planned.samples
    fewest, most = _PAIRS
    seconds = time.monotonic() - started
    is_long = seconds >= _SECONDS[planned.case.work.device]
    return pairs >= most or (is_long and pairs >= fewest) or seconds >= _SLOW_SECONDS


def _one_after_the_other(base: Supervisor, head: Supervisor, planned: PlannedCase) -> Bout:
    sittings = [Sitting(base, planned), Sitting(head, planned)]
    count = planned.samples or 2
    for sitting in random.sample(sittings, 2):
        with contextlib.closing(sitting):
            sitting.profile()
            sitting.time(Time(count, count))
    return Bout(*(sitting.record() for sitting in sittings))
