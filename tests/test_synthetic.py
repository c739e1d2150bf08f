import hashlib
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boostwatch.data.backend import backend_for, to_host
from boostwatch.data.containers import contain
from boostwatch.data.synthetic import Synthetic
from boostwatch.spec.catalog import read_entry, shipped_entries
from boostwatch.spec.datasets import Recipe

SHIPPED = {name: read_entry(path) for name, path in shipped_entries().items()}
RECIPES = {name: source for name, source in SHIPPED.items() if isinstance(source, Recipe)}
PLACES = ["numpy", pytest.param("cupy", marks=pytest.mark.gpu)]

# If these change, stored results describe other data: raise GENERATOR_VERSION.
DIGESTS = {
    "binary": "379b48e0b2eb18e6",
    "categorical": "1387f944b59d649c",
    "coarse-binary": "787a3fb2ad66eae7",
    "coarse-mixed": "83310159eab19751",
    "coarse-multiclass": "cab4d06282d7970e",
    "coarse-ranking": "59388c9188346114",
    "coarse-regression": "25de5b7a6e0bcb2b",
    "imbalanced": "29fd5e731f957d55",
    "missing": "02e7e52f12691cf5",
    "mixed": "d4e05a3244b43939",
    "multiclass": "f664c4e4c207b0b4",
    "ranking": "a518ad6a40d12fce",
    "regression": "40a0d899ee95c95e",
    "skewed": "5ff4bfb7eae4afaf",
    "sparse": "2e2636afed080805",
    "weighted": "71362ff146a009a1",
}


def source(name, place="numpy", cols=None, seed=0):
    return Synthetic(RECIPES[name], cols or RECIPES[name].cols, seed, backend_for(place))


def arrays(rows):
    return [to_host(array) for array in vars(rows).values() if array is not None]


def digest_of(name, place):
    ranges = [("train", 0), ("holdout", 0), ("train", 2**32 - 1000), ("train", 2**50)]
    made = [source(name, place).rows(split, start, start + 30_000) for split, start in ranges]
    content = b"".join(array.tobytes() for rows in made for array in arrays(rows))
    return hashlib.sha256(content).hexdigest()[:16]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", RECIPES)
def test_every_device_makes_the_same_bits(name, place):
    assert digest_of(name, place) == DIGESTS[name]


@pytest.mark.parametrize("place", PLACES)
@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    name=st.sampled_from(list(RECIPES)),
    cols=st.integers(1, 300),
    start=st.integers(0, 2**52),
    sizes=st.lists(st.integers(0, 2500), min_size=1, max_size=4),
)
def test_batching_changes_nothing(place, name, cols, start, sizes):
    edges = [start + sum(sizes[:count]) for count in range(len(sizes) + 1)]
    whole = arrays(source(name, "numpy", cols).rows("train", start, edges[-1]))
    parts = [arrays(source(name, place, cols).rows("train", a, b)) for a, b in pairwise(edges)]
    for expected, pieces in zip(whole, zip(*parts, strict=True), strict=True):
        assert np.concatenate(pieces).tobytes() == expected.tobytes()


@pytest.mark.gpu
def test_one_array_past_2_to_the_32_elements_is_right_to_its_end():
    import cupy

    rows = 2**32 // 42 + 1000
    if cupy.cuda.runtime.memGetInfo()[0] < 18 * 2**30:
        pytest.skip("needs 18 GiB")
    made = source("binary", "cupy", 42).rows("train", 0, rows)
    expected = source("binary", "numpy", 42).rows("train", rows - 2000, rows)
    assert np.array_equal(made.values[-2000:].get(), expected.values)
    assert np.array_equal(made.labels[-2000:].get(), expected.labels)


def test_no_row_repeats_across_boundaries_splits_or_seeds():
    made = [
        source("binary", cols=16).rows("train", 2**k // 16, 2**k // 16 + 500)
        for k in (0, 31, 32, 33, 48, 62)
    ]
    made.append(source("binary", cols=16).rows("holdout", 0, 500))
    made.append(source("binary", cols=16, seed=1).rows("train", 0, 500))
    values = np.concatenate([rows.values for rows in made])
    assert len(np.unique(values, axis=0)) == len(values)
    correlations = np.corrcoef([rows.values.ravel() for rows in made]) - np.eye(len(made))
    assert np.abs(correlations).max() < 0.05


def test_recipes_have_the_shares_that_they_state():
    def made(name):
        return source(name).rows("train", 0, 50_000)

    assert made("binary").labels.mean() == pytest.approx(0.5, abs=0.02)
    assert made("imbalanced").labels.mean() == pytest.approx(0.02, abs=0.004)
    assert np.bincount(made("multiclass").labels.astype(int)) == pytest.approx(
        [10_000] * 5, rel=0.06
    )
    assert np.isnan(made("missing").values).mean() == pytest.approx(0.33, abs=0.005)
    assert made("weighted").weights.mean() == pytest.approx(1, abs=0.02)
    assert set(np.bincount(made("ranking").queries)) == {20}
    skewed = made("skewed").labels
    assert skewed.min() > 0
    assert skewed.mean() > 1.5 * np.median(skewed)


def test_sparse_rows_cost_only_what_they_store():
    wide = Synthetic(Recipe("binary", density=1e-7), 10**9, 0, backend_for("numpy"))
    matrix = contain(wide.rows("train", 0, 1000), wide, "scipy")
    assert (matrix.shape, matrix.nnz) == ((1000, 10**9), 100_000)
    assert matrix.has_canonical_format


def test_containers_hold_the_same_values_with_their_types():
    mixed = source("mixed", cols=4)
    rows = mixed.rows("train", 0, 500)
    frame = contain(rows, mixed, "pandas")
    assert list(map(str, frame.dtypes)) == ["float32", "category", "boolean", "Int32"]
    frame["f1"] = frame["f1"].cat.codes.replace(-1, np.nan)
    assert np.array_equal(frame.astype("float32").to_numpy(), rows.values, equal_nan=True)
    assert contain(rows, mixed, "scipy").nnz == np.count_nonzero(~np.isnan(rows.values))
    sparse = source("sparse")
    rows = sparse.rows("train", 0, 500)
    dense = np.nan_to_num(contain(rows, sparse, "numpy"))
    assert np.array_equal(dense, contain(rows, sparse, "scipy").toarray())


def test_polars_frame_has_the_same_values():
    pytest.importorskip("polars")
    mixed = source("mixed", cols=4)
    rows = mixed.rows("train", 0, 500)
    assert contain(rows, mixed, "polars").to_dicts() == contain(rows, mixed, "arrow").to_pylist()
