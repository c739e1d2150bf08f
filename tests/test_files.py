"""Roles, globs, LIBSVM, splits and the cache, on files of many blocks."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

from boostwatch.data import shuffle
from boostwatch.data.cache import folder_of, forget
from boostwatch.data.export import export_dataset
from boostwatch.data.partitions import batches_of, cut
from boostwatch.data.reading import blocks
from boostwatch.data.sources import class_names, describe
from boostwatch.errors import BadInputError, CannotMeasureError
from boostwatch.spec.datasets import Column, Recipe
from driving import DEVICES, run
from loaded import dataset_of, read, rows_of
from test_suite import plan

ROWS = 1000
SPLITS = ("train", "holdout")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(shuffle, "RUN_BYTES", 8000)


@pytest.fixture
def frame():
    """Sorted by its label, as files often are."""
    random, numbers = np.random.default_rng(0), np.arange(ROWS)
    return pd.DataFrame(
        {
            "id": numbers,
            "size": np.where(numbers % 7, numbers // 500 + random.random(ROWS), np.nan),
            "city": np.where(numbers < 900, random.choice(["Oslo", "Rome"], ROWS), "Bern"),
            "late": np.where(numbers < 800, None, numbers % 2 == 0),
            "query": [f"q{number}" for number in random.integers(0, 90, ROWS)],
            "y": numbers // 500,
        }
    )


@pytest.fixture
def save(tmp_path):
    def save(content, name="rows.csv"):
        path = tmp_path / name
        if isinstance(content, str):
            path.write_text(content)
        else:
            (content.to_parquet if "parquet" in name else content.to_csv)(path, index=False)
        return path

    return save


def ids(dataset, split, *ends, **keys):
    return rows_of(dataset, split, *ends, **keys).features[:, 0].astype(int).tolist()


def refused(message):
    return pytest.raises(BadInputError, match=re.escape(message))


def test_types_and_codes_hold_over_all_blocks(frame, save):
    table = read(save(frame), drop="query")
    codes = frame["city"].map({"Bern": 0, "Oslo": 1, "Rome": 2})
    expected = frame.assign(city=codes)[["id", "size", "city", "late"]].astype(np.float32)
    assert_array_equal(table.features, expected)
    assert table.columns == (Column("int"), Column("float"), Column("category", 3), Column("bool"))


def test_every_form_gives_the_same_split(frame, save, monkeypatch):
    expected = rows_of(dataset_of(save(frame), "y"), "holdout").features
    first, second = (
        save(frame[:333], "[1] a.csv"),
        save(frame[333:][frame.columns[::-1]], "[1] b.csv"),
    )
    second.write_text(second.read_text().replace("size", " SIZE ").replace("\n", "\r\n\r\n"))
    monkeypatch.setattr(shuffle, "RUN_BYTES", 2**20)
    for path in [first.with_name("* ?.csv"), save(frame, "a.parquet"), save(frame, "a.csv.gz")]:
        assert_array_equal(rows_of(dataset_of(path, "y"), "holdout").features, expected)
    assert dataset_of(first, "city").rows == 267


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("9,oops,Oslo,,q1,0", "column 'size', line 902: 'oops' is not a plain number"),
        ("9,1,Oslo,maybe,q1,0", "column 'late', line 902: 'maybe' is neither true nor false"),
        ("9,1,Oslo,,q1", "line 902, '9,1,Oslo,,q1', has 5 fields"),
        ("NA,NA,,,,NA", "missing at line 902 ('NA')"),
        ("9,1e50,Oslo,,q1,0", "line 902: 1e+50 is infinite"),
    ],
)
def test_a_late_mistake_is_located(frame, save, line, message):
    lines = frame.to_csv(index=False).splitlines()
    lines[5:5], lines[901:901] = ["", "  "], [line]
    with refused(message):
        read(save("\n".join(lines)))


@pytest.mark.parametrize(
    ("early", "late", "message"),
    [("None", "mild", "starts with many rows of None"), ("unknown", "{}", "'unknown' is not")],
)
def test_first_rows_do_not_mislead(save, early, late, message):
    cells = [early] * 1000 + [late.format(number) for number in range(50)]
    path = save("x,y\n" + "".join(f"{cell},{at % 2}\n" for at, cell in enumerate(cells)))
    with refused(message):
        read(path)
    assert read(path, categorical="x").columns == (Column("category", len(set(cells))),)


def test_a_dropped_column_may_hold_anything(frame, save):
    notes = ['a "b",\nc' if number % 5 == 4 else "d" for number in range(ROWS)]
    table = read(save(frame.assign(query=notes)), drop=("query", 1))
    assert (table.features.shape, table.features[:, 0].tolist()) == ((ROWS, 3), [*range(ROWS)])


def test_an_open_quote_swallows_no_rows_even_in_a_dropped_column(save):
    lines = ["x,y,note", *(f'{n},{n % 2},"one\ntwo\nthree"' for n in range(100)), '7,1,"open']
    assert len(read(save("\n".join(lines[:-1])), drop="note").labels) == 100
    with refused("line 302: 'open\\n8,0,a\\n9,1,b' runs over several lines that look like rows"):
        read(save("\n".join([*lines, "8,0,a", "9,1,b"])), drop="note")


def test_whole_numbers_that_pandas_wrote_as_floats_keep_their_codes(frame, save):
    frame["id"] %= 10
    first, _ = save(frame[:500], "a.csv"), save(frame[500:].astype({"id": float}), "b.csv")
    both = first.with_name("?.csv")
    assert read(both, categorical="id").columns[0] == Column("category", 10)
    assert dataset_of(both, "y", group="id").holdout_rows == 200
    assert len(set(rows_of(dataset_of(both, "y", group="id"), "holdout").queries)) == 2


def test_a_folder_as_spark_writes_it(frame, tmp_path):
    frame.to_parquet(folder := tmp_path / "day=1", partition_cols=["city"])
    frame[:0].drop(columns="city").to_parquet(folder / "empty.parquet")
    (folder / "_SUCCESS").write_text("{}")
    table = read(folder)
    assert (table.features.shape, table.columns[-1]) == ((ROWS, 5), Column("category", 3))
    assert table.features[:, -1].tolist().count(0) == 100


def test_each_libsvm_file_has_its_own_queries(save):
    for name in "ab":
        path = save("".join(f"{n % 2} qid:{n // 4} 1:{ord(name)}\n" for n in range(20)), name)
    assert len(set(rows_of(dataset_of(path.with_name("?")), "train").queries)) == 8


@pytest.mark.parametrize("keys", [{}, {"test_rows": 100}, {"group": "query"}], ids=str)
@pytest.mark.parametrize("seed", [0, 3])
def test_no_training_row_is_held_out_however_rows_are_cut_or_tiled(frame, save, keys, seed):
    dataset = dataset_of(save(frame), "y", **keys)
    train, holdout = (ids(dataset, split, seed=seed) for split in SPLITS)
    assert sorted(train + holdout) == [*range(ROWS)]
    assert 0.3 < np.mean(np.array(train[:100]) < 500) < 0.7
    for split, once in zip(SPLITS, (train, holdout), strict=True):
        for start, stop in [(0, 0), (3, 70), (len(once) - 5, len(once) + 5), (17, 3000)]:
            assert ids(dataset, split, start, stop, seed=seed) == (once * 40)[start:stop]
    assert (set(holdout) == set(ids(dataset, "holdout", seed=1))) == bool(keys)
    assert (min(holdout) == 900) == ("test_rows" in keys)


def test_a_test_file_shares_the_codes(frame, save):
    dataset = dataset_of(save(frame[:900]), "y", test=str(save(frame[900:], "test.parquet")))
    assert sorted(ids(dataset, "holdout")) == [*range(900, ROWS)]
    assert [set(rows_of(dataset, split).features[:, 2]) for split in SPLITS] == [{1, 2}, {0}]


def test_queries_stay_whole_in_splits_partitions_and_batches(frame, save, tmp_path):
    path = save(frame)
    dataset = dataset_of(path, "y", group="query")
    train, holdout = (frame["query"][ids(dataset, split)].to_numpy() for split in SPLITS)
    assert (dataset.task, set(train) & set(holdout)) == ("ranking", set())
    assert_array_equal(rows_of(dataset, "train").queries, pd.factorize(train)[0])
    source = {"path": str(path), "label": "y", "group": "query"}
    work = plan(tmp_path, dataset=source, rows=2000, cols=4, devices=3, batch_rows=50)[0].case.work
    queries = rows_of(dataset, "train", 0, 2000).queries
    parts = cut(work, "train", 2000)
    edges = [edge for part in parts for edge in batches_of(work, range(part.start, part.stop))]
    assert [start for start, _ in edges] + [2000] == [0] + [stop for _, stop in edges]
    assert all(queries[start - 1] < queries[start] for start, _ in edges[1:])


def test_weights_thresholds_and_ordinal_codes(frame, save):
    keys = {"weight": "y", "positive_above": 899, "ordinal": True, "categorical": "late"}
    dataset = dataset_of(save(frame.assign(copy=frame["id"])), "copy", **keys)
    rows = rows_of(dataset, "train")
    assert_array_equal(rows.weights, rows.features[:, 0] // 500)
    assert_array_equal(rows.labels, rows.features[:, 0] > 899)
    assert (dataset.positive, dataset.kinds) == (0.1, {"int": 4, "float": 1})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"label": None}, "say which column is the `label`"),
        ({"weight": "size"}, "column 'size', line 2: '' cannot be a weight"),
        ({"weight": "city"}, "cannot be a weight"),
        ({"group": "late"}, "the group is missing at line 2"),
        ({"drop": "Y"}, "`label` and `drop` both name the column 'y'"),
        ({"drop": "cty"}, "`drop`: no column is named 'cty'; did you mean 'city'?"),
        ({"task": "ranking"}, "ranking needs queries"),
        ({"label": "id", "group": "query"}, "ranking needs whole numbers from 0 to 31"),
        ({"test_rows": ROWS}, "leaves none for training"),
        ({"test_rows": 9, "group": "query"}, "could split a group"),
        ({"weight": "nothing"}, "every weight is 0"),
        ({"names": tuple("abcdefg")}, "is a header"),
    ],
)
def test_roles_that_cannot_be(frame, save, keys, message):
    with refused(message):
        dataset_of(save(frame.assign(nothing=0)), **{"label": "y"} | keys)


def test_files_that_do_not_belong_together(frame, save):
    path, other = save(frame), save(frame.rename(columns={"city": "town"}), "other.csv")
    with refused("other.csv: its columns differ from the first file's: it lacks 'city' and adds"):
        dataset_of(path, "y", test=str(other))
    with refused("copy.csv: it is a copy of a training file"):
        dataset_of(path, "y", test=str(save(frame, "copy.csv")))
    with refused("only `test` has the classes '-1'"):
        dataset_of(path, "y", test=str(save(frame.replace({"y": {0: -1}}), "signed.csv")))
    with refused("both `path` and `test` name it"):
        dataset_of(path.with_name("*.csv"), "y", test=str(path))


@pytest.mark.parametrize(("density", "zero_based"), [(0.05, True), (0.05, False), (0.9, False)])
def test_libsvm(tmp_path, density, zero_based):
    random = np.random.default_rng(0)
    values = np.float32(random.integers(1, 99, (300, 60)) * (random.random((300, 60)) < density))
    labels, path = random.choice([-1, 1], 300), str(tmp_path / "rows")
    dump_svmlight_file(values, labels, path, zero_based=zero_based, comment="a, b")
    table = read(path, None)
    assert_array_equal(table.features, np.where(values, values, np.nan))
    assert_array_equal(table.labels, labels > 0)
    assert dataset_of(path).is_sparse == (density < 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1:2\n\n0 1:x\n", "line 3, '0 1:x', is not LIBSVM"),
        ("1 2:2 1:1\n", "line 1, '1 2:2 1:1', is not LIBSVM"),
        ("1 1:2\n0 1:3 1:4\n", "line 2, '0 1:3 1:4', is not LIBSVM"),
        ("1 1:2\n0 -1:3\n", "line 2, '0 -1:3', is not LIBSVM"),
        ("1 1:2\n0 1 2:3:4\n", "line 2, '0 1 2:3:4', is not LIBSVM"),
        ("1 1:2\n0 1:3 qid:1\n", "line 2, '0 1:3 qid:1', is not LIBSVM"),
        ("1 1:2\n0 4294967297:3\n", "line 2, '0 4294967297:3', is not LIBSVM"),
        ("1 qid:1 1:2\n0 1:3\n", "line 2 has no qid"),
        ("1 1:2\n0 1:3 2:inf\n", "line 2: inf is infinite"),
        ("1 qid:1 1:2\n0 qid:1 1:3\n", "it has one group"),
    ],
)
def test_libsvm_mistakes(save, text, message):
    with refused(message):
        dataset_of(save(text, "rows.txt"))


@pytest.mark.parametrize("line", ["2024-01-01 10:30,{}", "{}\t10:30", "1 10:30 a,{}"])
def test_times_of_day_are_not_taken_for_libsvm(save, line):
    path = save("\n".join(line.format(number) for number in (0, 1)))
    assert read(path, int(line.index("{") > 0), header=False).labels.tolist() == [0, 1]


def test_lines_longer_than_a_field_of_the_csv_module(save):
    path = save("y,x,note\n" + "".join(f"{n % 2},{n},{'a' * 2**18}\n" for n in range(4)))
    assert sorted(read(path, "y", drop="note").features[:, 0]) == [0, 1, 2, 3]


def test_folders_of_texts(tmp_path):
    texts = {"a/cats/1": "purr purr meow", "a/dogs/1": "woof", "b/dogs/1": "woof unheard"}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    table = read(tmp_path / "*", None, format="texts")
    expected = np.array([[1, 2, 0], [0, 0, 1], [0, 0, 1]]) / [[5**0.5], [1], [1]]
    assert np.nan_to_num(table.features) == pytest.approx(expected)
    assert class_names(dataset_of(tmp_path / "*", format="texts")) == ("cats", "dogs")


def test_the_cache_follows_content_and_keeps_nothing_half_done(frame, save, tmp_path, monkeypatch):
    monkeypatch.setenv("BOOSTWATCH_CACHE", str(tmp_path / "cache"))
    first = dataset_of(save(frame), "y")
    assert dataset_of(save(frame, "moved.csv"), "y") == first
    changed = dataset_of(save(frame.replace("Bern", "Bonn")), "y")
    with refused("oops"):
        dataset_of(save(frame.to_csv(index=False) + "oops,1,a,,q,1\n"), "y")
    assert {path.name for path in folder_of("").glob("*/")} == {
        first.fingerprint,
        changed.fingerprint,
    }
    assert first.fingerprint != changed.fingerprint
    (folder_of(first.fingerprint) / "rows.arrow").write_bytes(b"cut")
    with pytest.raises(CannotMeasureError, match="The cache is damaged"):
        rows_of(first, "train")
    assert (forget("another"), forget("rows") > 0, [*folder_of("").glob("*/")]) == (0, True, [])


@pytest.mark.parametrize("format", ["parquet", "csv", "libsvm"])
def test_an_export_reads_back(tmp_path, format):
    recipe = Recipe("ranking", rows=200, cols=4, kinds=("float", "int", "bool"), missing=0.1)
    dataset = describe("made", recipe, None)
    train, test = export_dataset(dataset, tmp_path / "out", format, None)
    keys = {} if format == "libsvm" else {"label": "label", "group": "qid"}
    again = dataset_of(train, test=str(test), **keys)
    assert (again.rows, again.holdout_rows, again.task) == (200, 50, "ranking")
    assert_array_equal(*(np.sort(rows_of(d, "train").features, 0) for d in (dataset, again)))
    with refused("exists"):
        export_dataset(dataset, tmp_path / "out", format, 5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.slow
def test_files_train_alike_in_every_container_and_engine(frame, save, tmp_path, device):
    source = {"path": str(save(frame.assign(w=frame["id"] % 3))), "label": "y", "weight": "w"}
    source |= {"drop": ["id", "query"]}
    ranked = {"path": source["path"], "label": "w", "group": "query", "drop": ["id", "size"]}
    svm = "".join(f"{n % 2} {n % 2 + 1}:{n % 5} {n % 30 + 3}:1\n" for n in range(500))
    sparse = {"path": str(save(svm, "rows.svm"))}
    several = {"engine": "dask", "devices": 1 if device == "cuda" else 2, "partitions": 3}
    variants = {"whole": {}, "dask": several, "streamed": {"batch_rows": 700}}
    benches = {
        f"{name} {variant}": {"dataset": dataset} | keys
        for name, dataset in [("weighted", source), ("ranked", ranked), ("sparse", sparse)]
        for variant, keys in variants.items()
    }
    benches["weighted frame"] = {"dataset": source, "input": "frame"}
    benches["sparse array"] = {"dataset": sparse, "input": "cupy" if device == "cuda" else "numpy"}
    done = run(tmp_path, benches, device=device, samples=0, rows=2000, cols=None, holdout_rows=None)
    assert "rows.csv: 800 training rows, 200 held out; 3 features (" in done.stderr
    for name in benches:
        expected = done.value(f"{name.split()[0]} whole", "loss")
        assert done.value(name, "loss") == pytest.approx(expected, rel=0.05), name
