"""Hears of every device allocation in this process, from CUPTI's driver callbacks.

This works for any XGBoost release and any allocator, and changes neither.
"""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from ctypes import POINTER, c_int, c_uint32, c_uint64, c_void_p
from typing import Any

from cuda.pathfinder import load_nvidia_dynamic_lib

_DRIVER_DOMAIN = 1
_ON_EXIT = 1

# From cupti_driver_cbid.h, whose numbers never change. Each allocating call takes
# (result, bytes, ...), and each freeing call takes that result first.
_ALLOCATING = {
    243: "pointer",  # cuMemAlloc_v2
    371: "pointer",  # cuMemAllocManaged
    549: "handle",  # cuMemCreate
    598: "pointer",  # cuMemAllocAsync
    599: "pointer",  # cuMemAllocAsync_ptsz
    611: "pointer",  # cuMemAllocFromPoolAsync
    612: "pointer",  # cuMemAllocFromPoolAsync_ptsz
}
_FREEING = {
    245: "pointer",  # cuMemFree_v2
    550: "handle",  # cuMemRelease
    600: "pointer",  # cuMemFreeAsync
    601: "pointer",  # cuMemFreeAsync_ptsz
}
_MEM_CREATE = 549
_LOCATION_DEVICE = 1

Block = tuple[str, int]


class _CallbackData(ctypes.Structure):
    _fields_ = (
        ("site", c_int),
        ("name", ctypes.c_char_p),
        ("arguments", POINTER(c_uint64)),
        ("status", POINTER(c_int)),
    )


_Callback = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_uint32, POINTER(_CallbackData))


@contextlib.contextmanager
def watching(
    allocated: Callable[[Block, int], None],
    freed: Callable[[Block], None],
    refused: Callable[[int], None],
) -> Iterator[None]:
    def on_call(_user: object, _domain: int, call: int, data: Any) -> None:
        if data.contents.site != _ON_EXIT:
            return
        arguments, succeeded = data.contents.arguments, data.contents.status[0] == 0
        if call in _FREEING:
            if succeeded:
                freed((_FREEING[call], arguments[0]))
        elif not succeeded:
            refused(arguments[1])
        elif call != _MEM_CREATE or _is_on_device(arguments[2]):
            allocated((_ALLOCATING[call], c_uint64.from_address(arguments[0]).value), arguments[1])

    library = ctypes.CDLL(load_nvidia_dynamic_lib("cupti").abs_path)
    subscriber, callback = c_void_p(), _Callback(on_call)
    _check(library, library.cuptiSubscribe(ctypes.byref(subscriber), callback, None))
    try:
        for call in (*_ALLOCATING, *_FREEING):
            _check(library, library.cuptiEnableCallback(1, subscriber, _DRIVER_DOMAIN, call))
        yield
    finally:
        library.cuptiUnsubscribe(subscriber)


def _is_on_device(properties: int) -> bool:
    """cuMemCreate also makes host memory. The third field of its properties says which."""
    return bool((c_int * 3).from_address(properties)[2] == _LOCATION_DEVICE)


def _check(library: ctypes.CDLL, status: int) -> None:
    if status != 0:
        text = ctypes.c_char_p()
        library.cuptiGetResultString(status, ctypes.byref(text))
        raise RuntimeError(f"CUPTI cannot watch device memory: {(text.value or b'').decode()}")
