"""Runs inside a build, for accounting.py, and logs what each worker does from moment to moment."""

import functools
import importlib
import inspect
import os
import sys
import threading
import time
from pathlib import Path

XGBOOST, IDLE = "XGBoost's own calls", ""
HARNESS = {
    IDLE: ["worker.template:receive"],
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
        if label == IDLE:  # a worker ends by being killed
            with Path(os.environ["ACCOUNTS"], str(os.getpid())).open("a") as file:
                file.writelines(f"{moment} {what}\n" for moment, what in _changes)
            _changes.clear()
        try:
            return function(*arguments, **options)
        finally:
            _stack.pop()
            _changes.append((time.monotonic(), _stack[-1]))

    return noted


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
    if "boostwatch.worker.trial" not in sys.modules:
        return
    _changes[:] = [(time.monotonic(), _stack[-1])]
    if "cupy" in sys.modules:
        importlib.import_module("boostwatch.worker.gpu")
    for module in filter(None, map(sys.modules.get, ["xgboost", "xgboost.dask"])):
        _wrap_xgboost(module)
    for label, places in HARNESS.items():
        for module, _, path in (place.partition(":") for place in places):
            *owners, name = path.split(".")
            if module := sys.modules.get(f"boostwatch.{module}"):
                owner = functools.reduce(getattr, owners, module)
                setattr(owner, name, _noting(label, getattr(owner, name)))


os.register_at_fork(after_in_child=_begin)
