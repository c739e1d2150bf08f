"""Runs the generator on the GPU with CuPy's JIT."""

import warnings
from types import FunctionType, ModuleType
from typing import Any

import cupy
import numpy as np
from cupyx import jit

from boostwatch.data import kernels
from boostwatch.data.backend import Array, Kernel

# Spans keep indices within 32 bits, so one compiled kernel serves every size.
_SPAN = 2**28
_THREADS = 256
_ELEMENTS_PER_THREAD = 16


def own_start() -> Any:
    return np.int32(jit.blockIdx.x * jit.blockDim.x + jit.threadIdx.x)


def own_step() -> Any:
    return np.int32(jit.gridDim.x * jit.blockDim.x)


def _translate() -> dict[Kernel, Any]:
    """Copies the generator into a namespace in which its helpers are device functions."""
    namespace = dict(vars(kernels))

    def moved(function: Any) -> FunctionType:
        return FunctionType(function.__code__, namespace)

    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        helpers: list[Any] = [*map(moved, kernels.HELPERS), own_start, own_step]
        for helper in helpers:
            namespace[helper.__name__] = jit.rawkernel(device=True)(helper)
        return {kernel: jit.rawkernel()(moved(kernel)) for kernel in kernels.KERNELS}


_COMPILED = _translate()


class CudaBackend:
    xp: ModuleType = cupy

    def fill(self, kernel: Kernel, out: Array, first: int, *arguments: object) -> None:
        for start in range(0, out.size, _SPAN):
            span = out[start : start + _SPAN]
            blocks = -(-span.size // (_THREADS * _ELEMENTS_PER_THREAD))
            _COMPILED[kernel]((blocks,), (_THREADS,), (span, np.uint64(first + start), *arguments))
