"""The memory that a search may fill."""

import shutil
import tempfile

import psutil

from boostwatch.machine import bytes_used
from boostwatch.planning import PlannedCase
from boostwatch.sizing.model import Room
from boostwatch.sizing.on_cpu import binned_bytes
from boostwatch.sizing.shape import Shape
from boostwatch.spec.cases import DEVICE_INPUTS, Work
from boostwatch.spec.records import Machine, Problem
from boostwatch.units import format_bytes

_GRAIN = 2**28
_DRIVER, _IDLE_WORKER = 240 * 2**20, 205 * 2**20
"""On a cluster, `memory_limit` counts the driver, and what the workers grow by."""


def free_host_memory(machine: Machine) -> int:
    """Four fifths of the machine's, which holds still from run to run, if that much is free."""
    size = int(min(0.8 * machine.memory, 0.9 * psutil.virtual_memory().available))
    return size - size % _GRAIN or size


def room_now(planned: PlannedCase, machine: Machine, host: int) -> Room:
    """`host` is for all of the case's processes."""
    work = planned.case.work
    if work.engine != "local":
        host = (host - _DRIVER) // work.devices + _IDLE_WORKER
    free = [gpu.memory - bytes_used(gpu) for gpu in planned.gpus_in(machine)]
    return {"host": host, "device": min([*free, work.device_budget or 2**63])}


def disk_problem(work: Work) -> Problem | None:
    """An external matrix could fill the disk long before the memory."""
    if work.matrix != "external" or work.input in DEVICE_INPUTS:
        return None
    pages, folder = work.rows * binned_bytes(Shape.of(work)), tempfile.gettempdir()
    if pages <= 0.8 * (free := shutil.disk_usage(folder).free):
        return None
    return Problem.skip(
        "machine",
        f"the pages of {work.rows:,} rows take {format_bytes(pages)}, and {folder} has "
        f"{format_bytes(free)} free. Set TMPDIR to a larger disk, or give it less memory.",
    )
