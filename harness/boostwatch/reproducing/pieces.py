"""What only the scripts use. It is copied into them, and never imported."""

import ctypes
import gc
import os
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import xgboost as xgb

from boostwatch.invariants.setup import on_host

Each = Callable[[Callable[[], int]], list[int]]
"""Calls a function in each of some processes."""


def stretched(saved: Any, rows: int, floats: Any = ()) -> Any:
    """Repeats the saved rows. A little noise keeps the values of float columns distinct."""
    values = np.resize(saved, (rows, *saved.shape[1:]))
    if floats:
        noise = 1 + np.random.default_rng(0).random((rows, 1), "float32") / 1000
        np.multiply(values, noise, out=values, where=np.isin(range(values.shape[1]), floats))
    return values


def joined(parts: list[Any], shapes: list[tuple[int, ...]]) -> Any:
    found = [part.shape for part in parts]
    assert found == shapes, f"the predictions have the shapes {found}, not {shapes}"
    predicted = np.concatenate([on_host(part) for part in parts])
    assert np.isfinite(predicted).all(), "some predictions are not finite"
    return predicted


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


def fastest(call: Callable[..., object], given: Any = tuple, wait: Any = int) -> float:
    seconds, end = list[float](), time.monotonic() + 1
    while len(seconds) < 5 or time.monotonic() < end:
        arguments, _ = given(), wait()
        start = time.perf_counter()
        call(*arguments), wait()
        seconds.append(time.perf_counter() - start)
        del arguments
    return min(seconds)


def wait_for_gpu() -> None:
    import cupy

    cupy.cuda.runtime.deviceSynchronize()


def here(call: Callable[[], int]) -> list[int]:
    return [call()]


def on_workers(client: Any) -> Each:
    return lambda call: [result for _, result in sorted(client.run(call).items())]


def status(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def host_bytes() -> int:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return status("VmRSS")


def device_bytes() -> int:
    import cupy

    free, total = cupy.cuda.runtime.memGetInfo()
    return int(total - free)


def host_peaks(call: Callable[[], object], each: Each, runs: int = 1) -> Any:
    """For each run and each process, above the level before the first run."""
    before, peaks = each(host_bytes), []
    for _ in range(runs):
        each(host_bytes), each(lambda: Path("/proc/self/clear_refs").write_text("5"))
        call()
        peaks.append(each(lambda: status("VmHWM")))
    return np.array(peaks) - before


def device_peaks(call: Callable[[], object], each: Each, runs: int = 1) -> Any:
    """For each run and each process, above the level before the first run."""
    levels, peaks = [before := each(device_bytes)], list[Any]()

    def poll() -> None:
        while len(peaks) < runs:
            levels.append(each(device_bytes))

    (poller := threading.Thread(target=poll, daemon=True)).start()
    for _ in range(runs):
        del levels[1:]
        call()
        peaks.append(np.max(levels[:], axis=0))
    poller.join()
    return np.array(peaks) - before


def limit_host_memory(limit: int) -> None:
    def watch() -> None:
        while status("VmHWM") <= limit:
            time.sleep(0.005)
        print(f"MemoryError: it took more than {limit} bytes", flush=True)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def limit_device_memory(limit: int) -> None:
    import cupy

    cupy.cuda.runtime.malloc(max(cupy.cuda.runtime.memGetInfo()[1] - limit, 0))


def pool_with_rmm(size: int) -> None:
    import cupy
    import rmm.allocators.cupy

    rmm.reinitialize(pool_allocator=True, initial_pool_size=size)
    cupy.cuda.set_allocator(rmm.allocators.cupy.rmm_cupy_allocator)


def kept_by_each(call: Callable[[], object], level: Callable[[], int], calls: int) -> float:
    call(), call()
    before = level()
    for _ in range(calls):
        call()
    return (level() - before) / calls
