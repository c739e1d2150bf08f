"""Logs what each worker does from moment to moment, for accounting.py."""

import functools
import inspect
import os
import sys
import threading
import time
from pathlib import Path

XGBOOST, IDLE = "XGBoost's own calls", ""
HARNESS = {
    "Opening CUDA": ["worker.gpu:open_alone"],
    "Making data": [
        "worker.station:open_source",
        "worker.feed:make_batch",
        "worker.holding:setup_of",
        "worker.holding:recast",
    ],
    "Memory meters": [
        "worker.station:Station.watch_device",
        "worker.station:Station.watch_host",
        "worker.station:Station.forget_set_up",
        "worker.station:Station.stop_watching",
        "worker.meters:LeakMeter._levels",
    ],
    "Scoring": ["worker.trial:Trial._score"],
    "Invariants' own arithmetic and containers": ["worker.holding:check_invariant"],
    "Dask, outside xgboost.dask": ["engines.dask_team:DaskTeam.__init__"],
}
_stack, _changes = ["The rest of a worker's steps"], []


def _noting(label, function):
    @functools.wraps(function)
    def noted(*arguments, **options):
        if _stack[-1] == label or threading.current_thread() is not threading.main_thread():
            return function(*arguments, **options)
        _stack.append(label)
        _changes.append((time.monotonic(), label))
        try:
            return function(*arguments, **options)
        finally:
            _stack.pop()
            _changes.append((time.monotonic(), _stack[-1]))

    return noted


def _note_idleness(template):
    """From a reply to the next request. Meanwhile a worker may be paused or killed."""
    send, receive = template.send, template.receive

    def sending(*arguments):
        _changes.append((time.monotonic(), IDLE))
        with Path(os.environ["ACCOUNTS"], str(os.getpid())).open("a") as file:
            file.writelines(f"{moment} {what}\n" for moment, what in _changes)
        _changes.clear()
        send(*arguments)

    def receiving(connection):
        request = receive(connection)
        _changes.append((time.monotonic(), _stack[-1]))
        return request

    template.send, template.receive = sending, receiving


def _wrap_xgboost(module):
    for name, value in [*vars(module).items()]:
        if not str(getattr(value, "__module__", "")).startswith("xgboost") or name.startswith("_"):
            continue
        if inspect.isfunction(value):
            setattr(module, name, _noting(XGBOOST, value))
        elif inspect.isclass(value):
            for key, method in [*vars(value).items()]:
                if inspect.isfunction(method):
                    setattr(value, key, _noting(XGBOOST, method))


def _begin():
    """In a worker that has just been forked."""
    if "boostwatch.worker.template" not in sys.modules or "xgboost" not in sys.modules:
        return
    import boostwatch.worker.trial

    _note_idleness(boostwatch.worker.template)
    for module in filter(None, map(sys.modules.get, ["xgboost", "xgboost.dask"])):
        _wrap_xgboost(module)
    for label, places in HARNESS.items():
        for module, _, path in (place.partition(":") for place in places):
            *owners, name = path.split(".")
            if module := sys.modules.get(f"boostwatch.{module}"):
                owner = functools.reduce(getattr, owners, module)
                setattr(owner, name, _noting(label, getattr(owner, name)))


os.register_at_fork(after_in_child=_begin)
