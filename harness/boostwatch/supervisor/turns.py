"""Makes the runs on one machine take turns with a device, case by case."""

import contextlib
import os
from collections.abc import Callable, Iterator

import filelock

from boostwatch.errors import CannotMeasureError
from boostwatch.folders import lock_folder
from boostwatch.spec.cases import digest
from boostwatch.spec.records import Gpu


@contextlib.contextmanager
def sole_use(gpu: Gpu | None, on_wait: Callable[[str], None]) -> Iterator[None]:
    """Holds a GPU, or without one this process's cores. The kernel frees a dead run's lock."""
    name = gpu.uuid if gpu else f"cpu-{digest(sorted(os.sched_getaffinity(0)))[:12]}"
    door, seat = (
        filelock.FileLock(lock_folder() / f"boostwatch-{name}.{role}", mode=0o666)
        for role in ("door", "seat")
    )
    try:
        # Waiting at the door keeps the run that has the seat from taking it straight back.
        with door:
            try:
                seat.acquire(blocking=False)
            except filelock.Timeout:
                on_wait(f"Waiting for another boostwatch run to free the {'GPU' if gpu else 'CPU'}")
                seat.acquire()
    except OSError as error:
        raise CannotMeasureError(
            f"Cannot lock {error.filename}: {error.strerror}. "
            "Set BOOSTWATCH_LOCKS to a folder that all runs on this machine can write."
        ) from error
    try:
        yield
    finally:
        seat.release()
