"""Puts rows into the container that a case names as its `input`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from boostwatch.data import forms
from boostwatch.data.backend import Array
from boostwatch.data.rows import Rows, Source
from boostwatch.spec.cases import Input, Work
from boostwatch.spec.datasets import Column

FRAMES = ("pandas", "arrow", "polars", "cudf")
"""Containers whose columns carry their own types."""


def contain(rows: Rows, source: Source, container: Input) -> Any:
    kinds = kinds_of(source.columns)
    if container != "scipy":
        return forms.MAKERS[container](dense(rows, source), kinds)
    if rows.starts is None:
        return forms.as_scipy(rows.values, kinds, rows.indices, source.cols)
    from scipy.sparse import csr_matrix

    return csr_matrix((rows.values, rows.indices, rows.starts), (len(rows.labels), source.cols))


def recast(features: Any, work: Work) -> Any:
    """To the case's `dtype` and `storage`."""
    features = forms.CASTS[work.input](features, work.dtype) if work.dtype else features
    return forms.storing(work.storage)(features) if work.storage else features


def kinds_of(columns: Sequence[Column]) -> list[str | int]:
    return [column.levels if column.kind == "category" else column.kind for column in columns]


def dense(rows: Rows, source: Source) -> Array:
    if rows.indices is None:
        return rows.values
    values = np.full_like(rows.values, np.nan, shape=(len(rows.labels), source.cols))
    if rows.starts is None:
        values[np.arange(len(values))[:, None], rows.indices] = rows.values
    else:
        places = np.ones_like(rows.indices).cumsum() - 1  # an arange, on the same device
        values[rows.starts.searchsorted(places, "right") - 1, rows.indices] = rows.values
    return values
