"""Books time and memory to phases."""

import contextlib
import ctypes
import gc
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from boostwatch.spec.records import Phase
from boostwatch.worker.linux import LIBC
from boostwatch.worker.protocol import Beacon


class Meter(Protocol):
    def start(self) -> None: ...

    def stop(self, phase: Phase) -> None:
        """Books what happened since `start` to `phase`."""


class Phases:
    """Runs meters around each phase. A phase inside another suspends the outer one."""

    def __init__(self, beacon: Beacon, timeout: float, synchronize: Callable[[], None]) -> None:
        self.meters: Sequence[Meter] = ()
        self._beacon, self._timeout, self._synchronize = beacon, timeout, synchronize
        self._current: Phase | None = None

    def announce(self, phase: Phase) -> None:
        """Says whose fault a failure would be, for work that is not measured."""
        self._beacon.begin(phase, self._timeout)

    @contextlib.contextmanager
    def measure(self, phase: Phase) -> Iterator[None]:
        outer, self._current = self._current, phase
        if outer:
            self.stop(outer)
            self._beacon.phase = phase  # the outer deadline stands, or a loop could dodge it
        else:
            self.announce(phase)
        self.start()
        yield
        self.stop(phase)
        self._current = outer
        if outer:
            self._beacon.phase = outer
            self.start()

    def start(self) -> None:
        self._synchronize()
        for meter in self.meters:
            meter.start()

    def stop(self, phase: Phase) -> None:
        self._synchronize()
        for meter in reversed(self.meters):
            meter.stop(phase)


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: defaultdict[Phase, float] = defaultdict(float)
        self._started = 0.0

    def start(self) -> None:
        self._started = time.perf_counter()

    def stop(self, phase: Phase) -> None:
        self.seconds[phase] += time.perf_counter() - self._started

    def take(self) -> dict[Phase, float]:
        seconds, self.seconds = dict(self.seconds), defaultdict(float)
        return seconds


class Gauge(Protocol):
    def level(self) -> int:
        """The bytes in use now."""

    def reset_peak(self) -> None: ...

    def peak(self) -> int:
        """The highest level since `reset_peak`."""


class PeakMeter:
    """Each phase's peak, above the level at the meter's creation and the data made since."""

    def __init__(self, gauge: Gauge) -> None:
        self.peaks: defaultdict[Phase, int] = defaultdict(int)
        self.tops: defaultdict[Phase, int] = defaultdict(int)
        """Each phase's highest level, with nothing taken off."""
        self._gauge = gauge
        self._base = self._level_at_start = self._origin = self._highest = gauge.level()

    def rebase(self) -> None:
        self._base = self._gauge.level()

    def take_highest(self) -> int:
        """Since the last time of asking, with the data, above the level at the meter's creation."""
        highest, self._highest = self._highest, self._origin
        return highest - self._origin

    def start(self) -> None:
        self._level_at_start = self._gauge.level()
        self._gauge.reset_peak()

    def stop(self, phase: Phase) -> None:
        peak = self._gauge.peak()
        self._highest = max(self._highest, peak)
        self.tops[phase] = max(self.tops[phase], peak)
        if phase != "data":
            self.peaks[phase] = max(self.peaks[phase], peak - self._base)
        if phase in ("data", "etl"):
            self._base += self._gauge.level() - self._level_at_start


class _MallocInfo(ctypes.Structure):
    _fields_ = (("counters", ctypes.c_uint * 10),)


class LeakMeter:
    """Bytes that are still allocated after a call, and were not before it."""

    def __init__(self, device_level: Callable[[], int] | None) -> None:
        self._device_level = device_level
        self._before = self._levels()

    def growth(self) -> dict[str, float]:
        """Since the last time of asking."""
        (host, device), self._before = self._before, self._levels()
        # mallinfo counts in 32 bits. Unlike mallinfo2, every glibc has it.
        leaks = {"host_leak": ctypes.c_int32(self._before[0] - host).value}
        if self._device_level:
            leaks["device_leak"] = self._before[1] - device
        return {name: max(size, 0) for name, size in leaks.items()}

    def _levels(self) -> tuple[int, int]:
        gc.collect()
        LIBC.mallinfo.restype = _MallocInfo
        counters = LIBC.mallinfo().counters
        mapped, in_use = counters[4], counters[7]
        return mapped + in_use, self._device_level() if self._device_level else 0


class ResidentMemory:
    """The kernel's own high-water mark, which misses no allocation however brief."""

    def level(self) -> int:
        # Otherwise freed pages would stay resident, and hide the allocations that reuse them.
        LIBC.malloc_trim(0)
        return self._status("VmRSS")

    def reset_peak(self) -> None:
        Path("/proc/self/clear_refs").write_text("5")

    def peak(self) -> int:
        return self._status("VmHWM")

    @staticmethod
    def _status(field: str) -> int:
        status = Path("/proc/self/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024
