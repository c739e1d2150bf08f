"""A worker's GPU, and how much of its memory is in use."""

import contextlib
import os
from collections.abc import Callable, Iterator

import cupy
import pynvml

from boostwatch.spec.cases import Work
from boostwatch.spec.memory import RMM_POOL_BYTES
from boostwatch.worker import cupti


def open_alone(uuid: str, work: Work) -> "OpenGpu":
    """In a process that has not opened CUDA yet."""
    os.environ["CUDA_VISIBLE_DEVICES"] = uuid
    pynvml.nvmlInit()
    used_by_others = pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByUUID(uuid)).used
    if work.allocator == "rmm":
        import rmm

        rmm.reinitialize(pool_allocator=True, initial_pool_size=RMM_POOL_BYTES)
    return OpenGpu(uuid, work, used_by_others)


class OpenGpu:
    """A process's GPU. It is also the gauge of that process's live allocations."""

    def __init__(self, uuid: str, work: Work, used_by_others: int) -> None:
        pynvml.nvmlInit()
        self._handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
        self._used_by_others, self._has_rmm = used_by_others, work.allocator == "rmm"
        self._blocks: dict[cupti.Block, int] = {}
        self._level = self._peak = self._recent_peak = 0
        self.footprint = 0
        """The most that the process has occupied: context, code, data and XGBoost."""
        self.synchronize()
        cupy.get_default_memory_pool().free_all_blocks()
        self._choose_allocator(pooled=True)
        if work.allocator == "async":
            # Otherwise the pool would hand its memory back at every synchronization.
            runtime = cupy.cuda.runtime
            pool = runtime.deviceGetDefaultMemPool(0)
            runtime.memPoolSetAttribute(pool, runtime.cudaMemPoolAttrReleaseThreshold, 2**64 - 1)
        if work.device_budget:
            total = pynvml.nvmlDeviceGetMemoryInfo(self._handle).total
            spare = max(total - used_by_others - work.device_budget, 0)
            self._ballast = cupy.cuda.Memory(spare)
            self._used_by_others += spare

    def synchronize(self) -> None:
        cupy.cuda.runtime.deviceSynchronize()

    @contextlib.contextmanager
    def watched(self, refused: Callable[[int], None]) -> Iterator[None]:
        # CuPy's pool would serve allocations from freed data, unseen.
        self._choose_allocator(pooled=False)
        with cupti.watching(self._allocated, self._freed, refused):
            yield
        self._note_footprint()
        self._choose_allocator(pooled=True)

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

    def take_recent_peak(self) -> int:
        """Since the last time of asking."""
        peak, self._recent_peak = self._recent_peak, 0
        return max(peak, self._level)

    def _choose_allocator(self, pooled: bool) -> None:
        if self._has_rmm:
            from rmm.allocators.cupy import rmm_cupy_allocator

            cupy.cuda.set_allocator(rmm_cupy_allocator)
        else:
            cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc if pooled else None)

    def _allocated(self, block: cupti.Block, size: int) -> None:
        self._blocks[block] = size
        self._level += size
        self._peak = max(self._peak, self._level)
        self._recent_peak = max(self._recent_peak, self._level)
        # The footprint rises with allocations, so reading it here catches what polling misses.
        self._note_footprint()

    def _freed(self, block: cupti.Block) -> None:
        self._level -= self._blocks.pop(block, 0)

    def _note_footprint(self) -> None:
        self.footprint = max(self.footprint, self._used() - self._used_by_others)

    def _used(self) -> int:
        return int(pynvml.nvmlDeviceGetMemoryInfo(self._handle).used)
