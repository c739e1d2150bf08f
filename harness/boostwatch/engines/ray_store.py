"""Follows Ray's object store, over all nodes."""

import ray
from ray._private.internal_api import get_memory_info_reply


class StoreMeter:
    """Counts from its creation. Ray keeps no high-water mark, so it has to be told when to look."""

    def __init__(self) -> None:
        self._origins, self._highest = _used_and_spilled(), 0

    def look(self) -> dict[str, float]:
        used, spilled = _used_and_spilled()
        self._highest = max(self._highest, used - self._origins[0])
        return {"object_store_peak": self._highest, "spilled_bytes": spilled - self._origins[1]}


def _used_and_spilled() -> tuple[int, int]:
    stats = get_memory_info_reply(ray._private.state.state).store_stats
    # What a full store must still take goes into files, and counts as used.
    in_memory = stats.object_store_bytes_used - stats.object_store_bytes_fallback
    return in_memory, stats.spilled_bytes_total
