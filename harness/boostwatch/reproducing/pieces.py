"""What only the scripts use. It is copied into them, and never imported."""

import ctypes
import gc
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import xgboost as xgb


def stretched(saved: Any, rows: int, floats: Any = ()) -> Any:
    """Repeats the saved rows. A little noise keeps the values of float columns distinct."""
    values = np.resize(saved, (rows, *saved.shape[1:]))
    for column in floats:
        values[:, column] *= 1 + np.random.default_rng(column).random(rows, "float32") / 1000
    return values


def spread(client: Any, parts: list[Any], ranks: list[int]) -> Any:
    """Pins each part to its worker. `dask.array.concatenate` would drop the empty ones."""
    import dask.array
    import dask.dataframe

    workers, name = sorted(client.nthreads()), f"part-{time.time_ns()}"
    keys = [(name, number, *[0] * (part.ndim - 1)) for number, part in enumerate(parts)]
    futures = [
        client.scatter({key: part}, workers=[workers[rank]])[key]
        for key, part, rank in zip(keys, parts, ranks, strict=True)
    ]
    if hasattr(parts[0], "iloc"):
        return dask.dataframe.from_delayed(futures, meta=parts[0][:0], verify_meta=False)
    chunks = (tuple(part.shape[0] for part in parts), *((n,) for n in parts[0].shape[1:]))
    return dask.array.Array(dict(zip(keys, futures, strict=True)), name, chunks, meta=parts[0][:0])


def each_part(client: Any, lazy: Any) -> list[Any]:
    parts = client.gather(client.compute(list(np.ravel(lazy.to_delayed()))))
    return [part.to_numpy() if hasattr(part, "iloc") else part for part in parts]


def on_loopback() -> dict[str, Any]:
    import dask

    if hasattr(xgb.collective, "Config"):
        return {"coll_cfg": xgb.collective.Config(tracker_host_ip="127.0.0.1")}
    dask.config.set({"xgboost.scheduler_address": "127.0.0.1"})
    return {}


def fastest(call: Callable[[], object], wait: Callable[[], object] = int) -> float:
    seconds: list[float] = []
    while len(seconds) < 5 or sum(seconds) < 1:
        start = time.perf_counter()
        call(), wait()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def wait_for_gpu() -> None:
    import cupy

    cupy.cuda.runtime.deviceSynchronize()


def host_bytes(field: str = "VmRSS") -> int:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def device_bytes() -> int:
    import cupy

    free, total = cupy.cuda.runtime.memGetInfo()
    return int(total - free)


def host_peak(call: Callable[[], object]) -> int:
    call()  # the first also loads code
    before = host_bytes()
    Path("/proc/self/clear_refs").write_text("5")
    call()
    return host_bytes("VmHWM") - before


def device_peak(call: Callable[[], object]) -> int:
    levels, worker = [device_bytes()], threading.Thread(target=call)
    worker.start()
    while worker.is_alive():
        levels.append(device_bytes())
    return max(levels) - levels[0]


def kept_by_each(call: Callable[[], object], level: Callable[[], int], calls: int) -> float:
    call(), call()
    before = level()
    for _ in range(calls):
        call()
    return (level() - before) / calls
