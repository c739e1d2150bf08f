"""The memory that a search may fill."""

import psutil

from boostwatch.capacity.model import Room
from boostwatch.machine import bytes_used
from boostwatch.planning import PlannedCase
from boostwatch.spec.records import Machine

_GRAIN = 2**28
_CLUSTER_BYTES = 400 * 2**20
"""The driver and the scheduler, which count towards `memory_limit` too."""


def free_host_memory(machine: Machine) -> int:
    """Four fifths of the machine's, which holds still from run to run, if that much is free."""
    size = int(min(0.8 * machine.memory, 0.9 * psutil.virtual_memory().available))
    return size - size % _GRAIN or size


def room_now(planned: PlannedCase, machine: Machine, host: int) -> Room:
    """`host` is for all of the case's processes."""
    work = planned.case.work
    if work.engine != "local":
        host = (host - _CLUSTER_BYTES) // work.devices
    free = [gpu.memory - bytes_used(gpu) for gpu in planned.gpus_in(machine)]
    return {"host": host, "device": min([*free, work.device_budget or 2**63])}
