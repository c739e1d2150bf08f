"""A worker's GPU, and how much of its memory is in use."""

import contextlib
import os
from collections.abc import Callable, Iterator

import cupy
import pynvml

from boostwatch.worker import cupti


class OpenGpu:
    """Opens CUDA on one GPU. It is also the gauge of that process's live allocations."""

    def __init__(self, uuid: str) -> None:
        os.environ["CUDA_VISIBLE_DEVICES"] = uuid
        pynvml.nvmlInit()
        self._handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
        self._used_by_others = self._used()
        self._blocks: dict[cupti.Block, int] = {}
        self._level = self._peak = 0
        self.footprint = 0
        """The most that the process has occupied: context, code, data and XGBoost."""
        self.synchronize()

    def synchronize(self) -> None:
        cupy.cuda.runtime.deviceSynchronize()

    @contextlib.contextmanager
    def watched(self, refused: Callable[[int], None]) -> Iterator[None]:
        # CuPy's pool would serve allocations from freed data, unseen.
        cupy.cuda.set_allocator(None)
        with cupti.watching(self._allocated, self._freed, refused):
            yield
        self._note_footprint()
        cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)

    def level(self) -> int:
        self._note_footprint()
        return self._level

    def occupied(self) -> int:
        """A coarse level that needs no watching: the whole GPU's, less CuPy's spare blocks."""
        return self._used() - int(cupy.get_default_memory_pool().free_bytes())

    def reset_peak(self) -> None:
        self._peak = self._level

    def peak(self) -> int:
        return self._peak

    def _allocated(self, block: cupti.Block, size: int) -> None:
        self._blocks[block] = size
        self._level += size
        self._peak = max(self._peak, self._level)
        # The footprint rises with allocations, so reading it here catches what polling misses.
        self._note_footprint()

    def _freed(self, block: cupti.Block) -> None:
        self._level -= self._blocks.pop(block, 0)

    def _note_footprint(self) -> None:
        self.footprint = max(self.footprint, self._used() - self._used_by_others)

    def _used(self) -> int:
        return int(pynvml.nvmlDeviceGetMemoryInfo(self._handle).used)
