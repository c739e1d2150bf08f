"""Gives both builds of a comparison the packages that the older one can work with."""

import dataclasses
import sys
from collections.abc import Sequence

from boostwatch.builds.installing import OWN_PYTHON, packages_of
from boostwatch.builds.specs import BuildSpec, Pin
from boostwatch.spec.cases import Work
from boostwatch.spec.companions import ceilings_passed
from boostwatch.spec.records import release_numbers


def fitting_pins(specs: Sequence[BuildSpec], works: Sequence[Work]) -> list[Pin]:
    """None where a BUILD says anything of other packages, as they may be what is compared."""
    pins = [pin for spec in specs for pin in spec.pins]
    is_laid_over = not any(spec.python or spec.folder or spec.commit for spec in specs)
    if not is_laid_over or not all(pin.is_xgboost for pin in pins):
        return []
    releases = [release_numbers(pin.version) for pin in pins if pin.version]
    ceilings = {
        ceiling
        for release in releases
        for work in works
        for ceiling in ceilings_passed(work, release, packages_of(OWN_PYTHON))
        if sys.version_info[:2] <= ceiling.last_python
        # Before 3.0, the tracker may leave the loopback, so the user has to ask for Dask.
        if release >= (3, 0) or work.engine == "local"
    }
    # CuPy and RAPIDS hold the versions that are installed.
    if any(work.device == "cuda" for work in works):
        ceilings = {ceiling for ceiling in ceilings if ceiling.package == "scikit-learn"}
    oldest = {c.package: c.last_fit for c in sorted(ceilings, reverse=True)}
    return [Pin(name, version, f"{name}=={version}") for name, version in sorted(oldest.items())]


def with_pins(spec: BuildSpec, pins: Sequence[Pin]) -> BuildSpec:
    return dataclasses.replace(spec, pins=(*spec.pins, *pins))
