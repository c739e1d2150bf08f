"""Imports a build once, and forks a fresh worker from that state for each case.

It never opens CUDA or starts OpenMP, as neither survives a fork.
"""

import contextlib
import faulthandler
import functools
import gc
import importlib
import os
import shutil
import signal
import traceback
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import TYPE_CHECKING

from boostwatch.spec.cases import DEVICE_INPUTS, Work
from boostwatch.worker import linux
from boostwatch.worker.needs import modules_for
from boostwatch.worker.protocol import (
    Beacon,
    Exited,
    Fork,
    Forked,
    Imported,
    Measured,
    Message,
    Preload,
    ProblemError,
    Profile,
    Raised,
    Refused,
    StartCluster,
    StopCluster,
    Time,
    WorkloadError,
    receive,
    send,
)

if TYPE_CHECKING:
    from boostwatch.engines.own_cluster import ClusterHost
    from boostwatch.engines.team import Team


def serve(control_fd: int, beacon_fd: int, scratch: Path) -> None:
    control, beacon = Connection(control_fd), Beacon(beacon_fd)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    linux.adopt_orphans()
    # Nearly all that the imports make lives on, and collecting it would dirty shared pages.
    gc.disable()
    try:
        from boostwatch.worker.identity import identify_build

        send(control, Imported(identify_build(beacon)))
        while True:
            match receive(control):
                case Preload(works):
                    _preload(works)
                    send(control, Measured({}))
                case Fork():
                    _run_worker(control, beacon, scratch)
                case StartCluster() as request if request.shape.engine == "ray":
                    from boostwatch.engines import ray_cluster

                    send(control, ray_cluster.start(request, scratch))
                case StartCluster() as request:
                    send(control, _cluster_host(scratch).start(request))
                case StopCluster():
                    send(control, _cluster_host(scratch).stop())
    except BaseException as error:
        with contextlib.suppress(OSError):
            send(control, _describe(error))


@functools.cache
def _cluster_host(scratch: Path) -> "ClusterHost":
    from boostwatch.engines.own_cluster import ClusterHost

    gc.freeze()
    gc.enable()
    return ClusterHost(scratch)


def _preload(works: list[Work]) -> None:
    from boostwatch.data.sources import open_source
    from boostwatch.worker import scoring

    importlib.import_module("boostwatch.worker.trial")
    scoring.warm_up()
    for work in works:
        # Whatever fails here fails again in the case's own worker, which reports it.
        with contextlib.suppress(Exception):
            for module in modules_for(work):
                importlib.import_module(module)
            if work.input not in DEVICE_INPUTS and not (work.probe or work.dataset.raw_files):
                open_source(work).rows("train", 0, 1)


def _run_worker(control: Connection, beacon: Beacon, scratch: Path) -> None:
    with Connection(recv_handle(control)) as connection:
        gc.freeze()
        pid = linux.fork_bound()
        if pid == 0:
            try:
                control.close()
                _work(connection, beacon, scratch)
            finally:
                os._exit(0)
    send(control, Forked(pid))
    code = linux.wait_and_clear(pid)
    shutil.rmtree(scratch, ignore_errors=True)
    send(control, Exited(code))


def _work(connection: Connection, beacon: Beacon, scratch: Path) -> None:
    try:
        from boostwatch.worker.probe import probe
        from boostwatch.worker.trial import Trial

        linux.volunteer_for_oom_kill()
        gc.enable()
        while True:
            message = receive(connection)
            try:
                match message:
                    case Profile() as request if request.work.probe:
                        send(connection, Measured(probe(request, beacon)))
                    case Profile() as request:
                        trial = Trial(request, _team(request, beacon, scratch))
                        send(connection, Measured(trial.profile(), trial.timelines))
                    case Time() as timing:
                        send(connection, Measured(trial.time(timing)))
            except BaseException as error:  # the supervisor decides whether it goes on
                send(connection, _describe(error))
    except BaseException as error:
        send(connection, _describe(error))


def _team(request: Profile, beacon: Beacon, scratch: Path) -> "Team":
    if request.work.engine == "local":
        from boostwatch.engines.team import LocalTeam

        return LocalTeam(request, beacon, scratch)
    if request.work.engine == "ray":
        from boostwatch.engines.ray_team import RayTeam

        return RayTeam(request, beacon, scratch)
    from boostwatch.engines.dask_collections import CollectionTeam
    from boostwatch.engines.dask_team import DaskTeam

    return (CollectionTeam if request.work.uses_collections else DaskTeam)(request, beacon)


def _describe(error: BaseException) -> Message:
    if isinstance(error, ProblemError):
        return Refused(error.problem)
    place = ""
    if isinstance(error, WorkloadError) and error.__cause__:
        place, error = str(error), error.__cause__
    texts = str(error), "".join(traceback.format_exception(error))
    message, trace = (text.encode(errors="replace").decode() for text in texts)
    return Raised([kind.__name__ for kind in type(error).__mro__], message, trace, place)
