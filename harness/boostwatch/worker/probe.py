"""Hands XGBoost a shape with an element count near 2^63 or 2^64, which costs no memory."""

import resource
from typing import Any

import msgspec
import numpy as np
import psutil
from scipy.sparse import csr_matrix

from boostwatch.spec.cases import Work
from boostwatch.spec.records import Samples
from boostwatch.worker import bridge, checks
from boostwatch.worker.protocol import Beacon, Profile

MEMORY_CAP = 2**31


def probe(request: Profile, beacon: Beacon) -> Samples:
    """A refusal passes, and so do exact counts. The supervisor names a crash or a hang."""
    work = request.work
    beacon.begin("data", request.timeout)
    features, values = _hollow(work)
    beacon.begin("matrix", request.timeout)
    # A build that refuses everything must not pass.
    small = msgspec.structs.replace(work, rows=8, cols=8)
    bridge.unlabelled_matrix(small, _hollow(small)[0])
    # Allocations past the cap fail, as they would on a small machine, instead of filling this one.
    _, ceiling = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(
        resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MEMORY_CAP, ceiling)
    )
    beacon.begin("matrix", request.timeout)
    try:
        counts = bridge.counts_of(bridge.unlabelled_matrix(work, features))
    except (ValueError, MemoryError, OverflowError):  # XGBoost's own error is a ValueError
        return {"refused": [1]}
    if counts != (expected := (work.rows, work.cols, values)):
        checks.wrong("matrix", f"rows, columns and values are counted as {counts}, not {expected}")
    return {"refused": [0]}


def _hollow(work: Work) -> tuple[Any, int]:
    """With the number of values that it stores."""
    if work.probe == "broadcast":
        return np.broadcast_to(np.int8(1), (work.rows, work.cols)), work.rows * work.cols
    last_columns = np.full(work.rows, work.cols - 1)
    cells = np.ones(work.rows, np.float32), last_columns, np.arange(work.rows + 1)
    return csr_matrix(cells, shape=(work.rows, work.cols)), work.rows
