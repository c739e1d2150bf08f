"""The packages that have moved on past what an older XGBoost release can work with."""

from collections.abc import Mapping
from typing import NamedTuple

from boostwatch.spec.cases import Work
from boostwatch.spec.invariants import INVARIANTS
from boostwatch.spec.records import release_numbers


class Ceiling(NamedTuple):
    package: str
    first_unfit: str
    last_fit: str
    """A version that is known to work."""
    last_python: tuple[int, int]
    """The newest that this version has been built for."""


_PANDAS_2 = Ceiling("pandas", "3.0", "2.3.3", (3, 14))
_PANDAS_FOR_OLD_DASK = Ceiling("pandas", "3.0", "2.2.3", (3, 13))
_NUMPY_1 = Ceiling("numpy", "2.0", "1.26.4", (3, 12))
_OLD_DASK = Ceiling("distributed", "2024.12", "2024.2.1", (3, 12))
_SKLEARN_1_5 = Ceiling("scikit-learn", "1.6", "1.5.2", (3, 13))
_SKLEARN_1_7 = Ceiling("scikit-learn", "1.8", "1.7.2", (3, 14))


def ceilings_passed(
    work: Work, release: tuple[int, ...], packages: Mapping[str, str]
) -> list[Ceiling]:
    """Those of `packages` that are too new for this case on this release."""
    is_frame, recipe = work.input == "pandas", work.dataset.recipe
    has_only_floats = recipe and set(recipe.kinds) == {"float"} and not work.dtype
    is_estimator = work.invariant and INVARIANTS[work.invariant].module == "estimators"
    has_old_dask = work.uses_collections and release < (3, 0, 2)
    ceilings = [
        (is_frame and release[:2] == (3, 1), _PANDAS_2),
        (is_frame and has_old_dask, _PANDAS_FOR_OLD_DASK),
        (is_frame and release < (2, 1) and not has_only_floats, _NUMPY_1),
        (has_old_dask, _OLD_DASK),
        (is_estimator and release < (2, 1, 4), _SKLEARN_1_5),
        (is_estimator and release < (3, 1, 3), _SKLEARN_1_7),
    ]
    return [
        ceiling
        for applies, ceiling in ceilings
        if applies
        and release_numbers(packages.get(ceiling.package, ""))
        >= release_numbers(ceiling.first_unfit)
    ]
