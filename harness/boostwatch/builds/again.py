"""How to get a stored build once more."""

import contextlib
import dataclasses
from collections.abc import Iterator

from boostwatch.builds.installing import OWN_PYTHON, WORKER_NEEDS, packages_of
from boostwatch.builds.specs import BuildSpec, Pin, parse_build
from boostwatch.errors import BoostwatchError
from boostwatch.spec.records import Build


def ways_to_get(build: Build) -> Iterator[BuildSpec]:
    """From where it came, or else by its release. Only the fingerprint tells if it is the same."""
    release = [f"{build.distribution}=={build.version}"] if build.distribution else []
    for text in dict.fromkeys([build.origin, *release]):
        with contextlib.suppress(BoostwatchError):
            spec = parse_build(text)
            if spec.python is None:
                spec = dataclasses.replace(spec, pins=(*spec.pins, *_since_upgraded(build, spec)))
            yield spec


def _since_upgraded(build: Build, spec: BuildSpec) -> list[Pin]:
    present, pinned = packages_of(OWN_PYTHON), {pin.name for pin in spec.pins}
    return [
        Pin(name, version, f"{name}=={version}")
        for name, version in build.packages.items()
        if name in (*WORKER_NEEDS, "polars") and name not in pinned and present.get(name) != version
    ]
