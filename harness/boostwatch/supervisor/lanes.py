"""Runs several cases at once, where only their answers are checked."""

import contextlib
import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from boostwatch.planning import PlannedCase
from boostwatch.spec.records import Record
from boostwatch.supervisor.measuring import Supervisor

_MOST_LANES = 6
_LANE_BYTES = 2**32
_LARGEST_CASE = 2**28
_CASES_TO_REPAY_A_LANE = 20


def deal(supervisor: Supervisor, cases: Sequence[PlannedCase]) -> list[list[PlannedCase]]:
    """A list for each lane, or none. A cluster's cases stay together."""
    groups = defaultdict(list)
    for planned in cases:
        work = planned.case.work
        is_small = planned.need.host < _LARGEST_CASE and work.device == "cpu"
        is_ours = not (supervisor.scheduler or supervisor.obstacle(planned))
        if is_small and is_ours and not (planned.is_timed or work.checks_memory):
            groups[planned.turn].append(planned)
    machine, total = supervisor.machine, sum(map(len, groups.values()))
    affordable = min(machine.cores, machine.memory // _LANE_BYTES, _MOST_LANES)
    count = min(affordable, len(groups), total // _CASES_TO_REPAY_A_LANE)
    if count < 2:
        return []
    lanes: list[list[PlannedCase]] = [[] for _ in range(count)]
    for group in sorted(groups.values(), key=_effort, reverse=True):
        min(lanes, key=_effort).extend(group)
    return lanes


def measure_in_lanes(
    first: Supervisor,
    lanes: Sequence[Sequence[PlannedCase]],
    finished: Callable[[PlannedCase, Record], None],
) -> None:
    """`finished` is called in this thread. Other runs wait until all lanes are done."""
    results: queue.SimpleQueue[tuple[PlannedCase, Record] | Future[None]] = queue.SimpleQueue()
    is_over = threading.Event()

    def run(supervisor: Supervisor, lane: Sequence[PlannedCase]) -> None:
        supervisor.expect(lane)
        for planned in lane:
            if not is_over.is_set():
                results.put((planned, supervisor.measure_now(planned)))

    with first.turn(lanes[0][0]), contextlib.ExitStack() as stack:
        supervisors = [stack.enter_context(contextlib.closing(first.twin())) for _ in lanes[1:]]
        supervisors.append(first)
        pool = stack.enter_context(ThreadPoolExecutor(len(lanes)))
        try:
            for supervisor, lane in zip(supervisors, lanes, strict=True):
                pool.submit(run, supervisor, lane).add_done_callback(results.put)
            for _ in lanes:
                while not isinstance(result := results.get(), Future):
                    finished(*result)
                result.result()
        except BaseException:
            is_over.set()
            for supervisor in supervisors:
                supervisor.abort()
            raise


def _effort(cases: Sequence[PlannedCase]) -> int:
    """A case's driver costs about as much as four workers."""
    return sum(4 + planned.case.work.devices for planned in cases)
