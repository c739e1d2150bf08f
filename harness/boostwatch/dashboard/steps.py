"""An asv plugin that spares it the search for steps in a constant series, as many are."""

import multiprocessing

from asv import step_detect

_search = step_detect.solve_potts_autogamma


def setup() -> None:
    step_detect.solve_potts_autogamma = _segments
    multiprocessing.set_start_method("fork", force=True)  # or its pool would search as before


def _segments(y: list[float], w: list[float]) -> object:
    """Their ends, levels and deviations, and the penalty that was chosen."""
    return ([len(y)], y[:1], [0.0], None) if len(set(y)) == 1 else _search(y, w)
