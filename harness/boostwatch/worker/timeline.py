"""Follows memory through a pass, in a fixed number of steps however long that takes."""

import mmap
import threading
import time
from array import array
from collections.abc import Callable
from pathlib import Path

from boostwatch.spec.records import Phase, Timeline

_STEPS = 64
_FIRST_STEP = 0.001
_LONGEST_PAUSE = 0.01


def resident_bytes() -> int:
    with Path("/proc/self/statm").open("rb", buffering=0) as file:
        return int(file.read(128).split()[1]) * mmap.PAGESIZE


class Recorder:
    """A meter. Make it well before `begin`, so that its thread's memory is not measured."""

    def __init__(self, gauges: dict[str, Callable[[], int]]) -> None:
        self._gauges, self._lock, self._closed = gauges, threading.Lock(), threading.Event()
        self.begin()
        threading.Thread(target=self._follow, daemon=True).start()

    def begin(self) -> None:
        with self._lock:
            for gauge in self._gauges.values():
                gauge()  # it may remember an earlier peak
            self._origins = {place: gauge() for place, gauge in self._gauges.items()}
            self._highs = {place: array("q", bytes(8 * _STEPS)) for place in self._gauges}
            self._began, self._step, self._filled = time.monotonic(), _FIRST_STEP, 0
            self._phases: list[tuple[Phase, float, float]] = []
            self._phase_began = 0.0

    def start(self) -> None:
        self._phase_began = self._sample()

    def stop(self, phase: Phase) -> None:
        start, last = self._phase_began, self._phases[-1][0] if self._phases else None
        # Streamed batches are made inside the matrix's phase.
        if last and phase in (last, "data" if last == "matrix" else last):
            phase, start, _ = self._phases.pop()
        self._phases.append((phase, round(start, 4), round(self._sample(), 4)))

    def close(self) -> None:
        self._closed.set()

    def timeline(self, rank: int) -> Timeline:
        with self._lock:
            kib = {place: highs[: self._filled].tolist() for place, highs in self._highs.items()}
            return Timeline(rank, self._step, kib, list(self._phases))

    def _follow(self) -> None:
        while not self._closed.wait(min(self._step, _LONGEST_PAUSE)):
            self._sample()

    def _sample(self) -> float:
        with self._lock:
            now = time.monotonic() - self._began
            while now >= _STEPS * self._step:
                self._step, self._filled = 2 * self._step, (self._filled + 1) // 2
                for highs in self._highs.values():
                    pairs = [*map(max, highs[::2], highs[1::2])]
                    highs[:] = array("q", pairs + [0] * len(pairs))
            slot = int(now / self._step)
            for place, gauge in self._gauges.items():
                highs, level = self._highs[place], (gauge() - self._origins[place]) // 1024
                for missed in range(max(self._filled, 1), slot):
                    highs[missed] = highs[missed - 1]
                highs[slot] = max(highs[slot], level)
            self._filled = slot + 1
            return now
