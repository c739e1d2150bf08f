"""Runs the generator on the CPU with Numba."""

import os
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import numba
import numpy as np
from numba.extending import register_jitable

from boostwatch.data import kernels
from boostwatch.data.backend import Array, Kernel

_SPAN = 2**19

for _helper in kernels.HELPERS:
    register_jitable(error_model="numpy", forceinline=True)(_helper)

_COMPILED = {
    kernel: numba.njit(kernel, nogil=True, cache=True, error_model="numpy")
    for kernel in kernels.KERNELS
}


class HostBackend:
    xp: ModuleType = np

    def fill(self, kernel: Kernel, out: Array, first: int, *arguments: object) -> None:
        def fill_span(start: int) -> None:
            _COMPILED[kernel](out[start : start + _SPAN], np.uint64(first + start), *arguments)

        if out.size <= _SPAN:
            fill_span(0)
            return
        # Numba's own thread pools would outlive the call, and can share XGBoost's OpenMP.
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(fill_span, range(0, out.size, _SPAN)))
