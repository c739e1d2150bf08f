"""Where arrays live, and how a kernel is run there."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, Protocol

from boostwatch.spec.cases import DEVICE_INPUTS

Array = Any
"""A NumPy or a CuPy array."""
Kernel = Callable[..., None]


class Backend(Protocol):
    xp: ModuleType

    def fill(self, kernel: Kernel, out: Array, first: int, *arguments: object) -> None:
        """Runs a kernel of `kernels.py` over the flat array `out`."""


def backend_for(container: str) -> Backend:
    """Rows are made where their container keeps them."""
    if container in DEVICE_INPUTS:
        from boostwatch.data.cuda import CudaBackend

        return CudaBackend()
    from boostwatch.data.host import HostBackend

    return HostBackend()


def to_host(array: Array) -> Array:
    return array.get() if hasattr(array, "__cuda_array_interface__") else array
