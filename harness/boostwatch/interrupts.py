"""Keeps Ctrl-C and SIGTERM from coming between steps that belong together."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """They take effect at its end. A signal mask would not do: another thread would take them."""
    is_main = threading.current_thread() is threading.main_thread()  # where handlers run
    with contextlib.ExitStack() as afterwards, contextlib.ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM) if is_main else ():
            if callable(usual := signal.getsignal(number)):
                handlers.callback(signal.signal, number, usual)
                signal.signal(number, lambda *sent, usual=usual: afterwards.callback(usual, *sent))
        yield
