"""How fast boostwatch makes data, beside its peers.

python selfbench/generators.py [cpu|cuda]
"""

import statistics
import sys
import time
from collections.abc import Callable

import numpy as np

from boostwatch.data import kernels
from boostwatch.data.backend import backend_for
from boostwatch.data.synthetic import Synthetic
from boostwatch.spec.datasets import Recipe

Contenders = dict[str, Callable[[], object]]


def on_cpu(rows: int, cols: int) -> Contenders:
    from sklearn.datasets import make_classification

    backend, recipe = backend_for("numpy"), Recipe("binary")
    return {
        "boostwatch, with labels": lambda: Synthetic(recipe, cols, 0, backend).rows(
            "train", 0, rows
        ),
        "NumPy, features only": lambda: np.random.default_rng(0).random((rows, cols), np.float32),
        "make_classification": lambda: make_classification(rows, cols),
    }


def on_gpu(rows: int, cols: int) -> Contenders:
    import cupy

    backend, generator = backend_for("cupy"), cupy.random.default_rng(0)
    source, shape = Synthetic(Recipe("binary"), cols, 0, backend), (rows, cols)

    def features() -> None:
        backend.fill(kernels.fill_uniform, cupy.empty(rows * cols, np.float32), 0, np.uint64(1))

    contenders: Contenders = {
        "boostwatch, features only": features,
        "boostwatch, with labels": lambda: source.rows("train", 0, rows),
        "default_rng(0).random": lambda: cupy.random.default_rng(0).random(shape, np.float32),
        "the same, already seeded": lambda: generator.random(shape, np.float32),
        "cupy.random.random": lambda: cupy.random.random(shape, np.float32),
    }
    wait = cupy.cuda.runtime.deviceSynchronize
    return {name: lambda make=make: (make(), wait()) for name, make in contenders.items()}


def median_seconds(make: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        make()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def main(device: str = "cpu") -> None:
    shapes = [(20_000, 20), (100_000, 1000), (2_000_000, 50)]
    if device == "cuda":
        shapes.append((51_130_552, 42))
    for rows, cols in shapes:
        contenders = (on_gpu if device == "cuda" else on_cpu)(rows, cols)
        seconds = {name: median_seconds(make, 5) for name, make in contenders.items()}
        ours = next(iter(seconds.values()))
        for name, taken in seconds.items():
            print(f"{rows:>10,} x {cols:<5}{name:27}{taken * 1000:10.2f} ms{taken / ours:8.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
