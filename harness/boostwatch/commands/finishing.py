"""Sees that a command which has begun its work also reports it."""

import contextlib
from collections.abc import Iterator

from boostwatch.commands.calling import Completed
from boostwatch.errors import Exit
from boostwatch.interrupts import uninterrupted
from boostwatch.reporting.document import Document


class Finish(contextlib.ExitStack):
    """Ctrl-C ends the work. From the work's end to this context's, it has to wait."""

    def __init__(self) -> None:
        super().__init__()
        self.codes: list[Exit] = []
        """What has cut the command short."""

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.codes.append(Exit.INTERRUPTED)
        finally:
            self.enter_context(uninterrupted())

    def completed(self, code: Exit, content: Document) -> Completed:
        """Ctrl-C must end the caller too. A subclass would make Python exit as for a fault."""
        completed = Completed(code, content)
        with contextlib.suppress(KeyboardInterrupt):
            self.close()
            if code != Exit.INTERRUPTED:
                return completed
        raise KeyboardInterrupt(completed)
