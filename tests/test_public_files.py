"""Excerpts of published datasets, against other libraries' readers."""

import gzip

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_array_equal
from sklearn.datasets import load_svmlight_file
from sklearn.metrics import roc_auc_score

from boostwatch.data.sources import columns_of
from driving import SAMPLES, run
from loaded import dataset_of, needs_samples, read, rows_of

SPLITS = ("train", "holdout")


def _public_files():
    named = [("train-0.1m.csv.gz", "dep_delayed_15min"), ("test.csv.gz", "dep_delayed_15min")]
    named += [("covtype.data.gz", -1), ("HIGGS.csv", 0), ("YearPredictionMSD.txt", 0)]
    named += [
        (str(path.relative_to(SAMPLES)), "fare_amt" if "2009" in path.name else "fare_amount")
        for path in sorted(SAMPLES.rglob("yellow*"))
    ]
    return named


@needs_samples
@pytest.mark.filterwarnings("ignore:Length of header")
@pytest.mark.parametrize(("name", "label"), _public_files())
def test_public_tables_agree_with_pandas(name, label):
    path = SAMPLES / name
    if path.suffix == ".parquet":
        frame = pd.read_parquet(path)
    else:
        header = 0 if isinstance(label, str) else None
        frame = pd.read_csv(path, header=header, index_col=False, skipinitialspace=True)
    at = [str(n).lower() for n in frame.columns].index(label) if isinstance(label, str) else label
    labels = frame.pop(frame.columns[at])
    table = read(path, label)
    expected = pd.factorize(labels, sort=True)[0] if table.classes else np.float32(labels)
    assert_array_equal(table.labels, expected)
    assert table.features.shape == frame.shape
    for values, (title, cells) in zip(table.features.T, frame.items(), strict=True):
        if "datetime" in str(title).lower():
            cells = pd.to_datetime(cells).astype("datetime64[s]").astype(int)
        elif cells.dtype.kind not in "if":
            cells = cells.astype("category").cat.codes.replace(-1, np.nan)
        assert_array_equal(values, np.float32(cells), title)


@needs_samples
@pytest.mark.parametrize(
    ("train", "test", "task"),
    [
        ("epsilon_normalized", "epsilon_normalized.t", "binary"),
        ("MQ2008/vali.txt", "MQ2008/test.txt", "ranking"),
    ],
)
def test_public_libsvm_files(train, test, task):
    dataset = dataset_of(SAMPLES / train, test=str(SAMPLES / test))
    assert (dataset.task, len(columns_of(dataset))) == (task, 46 if task == "ranking" else 2000)
    for split, name in zip(SPLITS, (train, test), strict=True):
        features, labels, queries = load_svmlight_file(SAMPLES / name, query_id=True)
        rows = rows_of(dataset, split)
        expected = np.float32(np.column_stack([labels.clip(0), features.toarray()]))
        found = np.column_stack([rows.labels, rows.features])
        assert sorted(found.tolist()) == sorted(expected.tolist())
        assert len(set(queries)) == (0 if rows.queries is None else len(set(rows.queries)))


@needs_samples
@pytest.mark.slow
def test_public_airline_gives_a_direct_script_s_auc(tmp_path, monkeypatch):
    frames = []
    for name in ("train-0.1m.csv", "test.csv"):
        (tmp_path / name).write_bytes(gzip.decompress((SAMPLES / f"{name}.gz").read_bytes()))
        frames.append(pd.read_csv(tmp_path / name))
    monkeypatch.setenv("BOOSTWATCH_MIRROR", str(tmp_path))
    params = {"max_depth": 10, "eta": 0.1}
    bench = {"dataset": "airline-benchm", "rounds": 100, "params": params}
    done = run(
        tmp_path, {"a": bench}, device="cpu", samples=0, rows=None, cols=None, holdout_rows=None
    )
    both = pd.concat(frames)
    labels = both.pop("dep_delayed_15min") == "Y"
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    matrix = xgboost.DMatrix(both[:100_000], labels[:100_000], enable_categorical=True)
    model = xgboost.train(params | {"objective": "binary:logistic"}, matrix, 100)
    direct = roc_auc_score(labels[100_000:], model.inplace_predict(both[100_000:]))
    assert done.value("a", "auc") == pytest.approx(direct, abs=0.002)
    assert done.cases["a"]["dataset"]["sums"].keys() == {"train-0.1m.csv", "test.csv"}
