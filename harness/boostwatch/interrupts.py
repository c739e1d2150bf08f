"""Keeps Ctrl-C and SIGTERM from coming between steps that belong together."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

PATIENCE_SECONDS = 10.0
"""So long after the first, another is let through: the output may be blocked for good."""


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """They take effect at its end. A signal mask would not do: another thread would take them."""
    moments: list[float] = []

    def hold(usual: Callable[..., object], *sent: object) -> None:
        moments.append(time.monotonic())
        if moments[-1] - moments[0] > PATIENCE_SECONDS:
            usual(*sent)
        else:
            afterwards.callback(usual, *sent)

    is_main = threading.current_thread() is threading.main_thread()  # where handlers run
    with contextlib.ExitStack() as afterwards, contextlib.ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM) if is_main else ():
            if callable(usual := signal.getsignal(number)):
                handlers.callback(signal.signal, number, usual)
                signal.signal(number, partial(hold, usual))
        yield
