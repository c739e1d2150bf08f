"""Gets a stored build once more, and makes sure that it is the same."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from boostwatch.builds.again import ways_to_get
from boostwatch.builds.specs import BuildSpec
from boostwatch.errors import BoostwatchError
from boostwatch.spec.records import Build
from boostwatch.supervisor.measuring import Supervisor


@contextlib.contextmanager
def standing_in_for(
    build: Build,
    supervising: Callable[[BuildSpec], AbstractContextManager[Supervisor]],
    say: Callable[[str], None],
) -> Iterator[Supervisor | None]:
    """None if it can no longer be had."""
    for spec in ways_to_get(build):
        try:
            started = supervising(spec)
        except BoostwatchError as error:
            say(str(error))
            continue
        with started as supervisor:
            if supervisor.build.can_stand_for(build):
                yield supervisor
                return
    yield None
