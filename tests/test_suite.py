"""Suites: axes, sizes, identity, and the wording of mistakes."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boostwatch.errors import BadInputError
from boostwatch.planning import missing_software, plan_cases
from boostwatch.spec.arithmetic import evaluate
from boostwatch.spec.catalog import shipped_suites
from boostwatch.spec.records import Build, Gpu, Machine
from boostwatch.spec.suite import load_suite
from driving import write_suite

GIB = 2**30
KNOWN = b"[[bench]]\nname='a'\ndataset='binary'\n[[known_failure]]\nlink='x'\n"
LAPTOP = Machine("host", "Linux", "a CPU", cores=1, memory=16 * GIB)
SERVER = msgspec.structs.replace(
    LAPTOP, gpus=(Gpu("H100", "GPU-1", 80 * GIB, "9.0"),), driver="580", cuda="13.0"
)


def plan(folder, machine=LAPTOP, only=(), **keys):
    return plan_cases(load_suite(str(write_suite(folder, {"a": keys})), only).benches, machine)


def test_lists_make_axes_under_any_key_and_inside_params(tmp_path):
    cases = plan(tmp_path, rows=[10, "2^7/cols + 1"], params={"max_depth": [2, 3], "eta": 0.1})
    assert [(p.case.label, p.case.work.rows) for p in cases] == [
        ("a[rows=10,max_depth=2]", 10),
        ("a[rows=10,max_depth=3]", 10),
        ("a[rows=2^7/cols + 1,max_depth=2]", 17),
        ("a[rows=2^7/cols + 1,max_depth=3]", 17),
    ]
    assert cases[1].case.work.params == {
        "max_depth": 3,
        "eta": 0.1,
        "objective": "binary:logistic",
        "seed": 0,
    }


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"row": 5}, "unknown key `row`. Did you mean `rows`?"),
        ({"n_estimators": 5}, "unknown key `n_estimators`. Did you mean `rounds`?"),
        ({"max_depth": 5}, "unknown key `max_depth`. If it is XGBoost's, put it in `params`."),
        ({"device": "gpu"}, "`device` cannot be 'gpu'. Did you mean `cuda`?"),
        ({"input": ["numpy", "panda"]}, "`input` cannot be 'panda'. Did you mean `pandas`?"),
        ({"dataset": "binery"}, "`dataset` cannot be 'binery'. Did you mean `binary`?"),
        ({"dataset": "my.csv"}, '{ path = "my.csv", label = "COLUMN" }'),
        ({"dataset": None}, "missing key `dataset`"),
        (
            {"dataset": {"path": "x.csv", "lable": "y"}},
            "unknown key `lable`. Did you mean `label`?",
        ),
        ({"dataset": {"path": "x.csv", "label": "y"}}, "x.csv: there is no such file"),
        ({"dataset": {"task": "binary", "kinds": ["floot"]}}, "Did you mean `float`?"),
        ({"dataset": {"task": "binary", "skew": 1}}, "`skew` applies only to"),
        ({"dataset": "digits", "cols": 5000}, "digits has 64 feature columns"),
        ({"rows": -1}, "`rows` cannot be -1. It must be at least 0."),
        ({"rows": 1.5}, "`rows` cannot be 1.5"),
        ({"rows": True}, "`rows` cannot be True"),
        ({"rows": "1M"}, "such as 1_000_000"),
        ({"rows": "2^31/colz"}, "Did you mean `cols`?"),
        ({"rows": "9^9^9"}, "passes 2^256"),
        ({"rows": "1/0"}, "divides by zero"),
        ({"rows": "__import__('os').getpid()"}, "`rows` cannot be"),
        ({"rows": []}, "`rows` is an empty list"),
        ({"rows": [5, 5]}, "a[rows=5] appears twice"),
        ({"cols": 0}, "`cols` cannot be 0"),
        ({"rounds": 0}, "`rounds` cannot be 0"),
        ({"rounds": "10"}, "`rounds` cannot be '10'"),
        ({"timeout": 0}, "`timeout` cannot be 0"),
        ({"input": "cupy"}, 'cannot be "cupy" with device = "cpu"'),
        ({"devices": 2, "engine": "local"}, 'Did you mean "dask"?'),
        ({"params": {"device": "cuda"}}, "Use the key `device`"),
        ({"params": {"tree_method": "gpu_hist"}}, 'Use device = "cuda"'),
        (
            {"params": {"objective": "multi:softprob"}, "dataset": "regression"},
            "task is regression",
        ),
        ({"params": {"objective": "binray:logistic"}}, "Did you mean `binary:logistic`?"),
        ({"params": {"max_bin": "many"}}, "`params.max_bin` cannot be 'many'"),
        ({"params": {"tree_method": "exact"}, "matrix": "quantile"}, 'to be "plain"'),
        ({"thresholds": {"train_tme": 0.1}}, "Did you mean `train_time`?"),
        ({"thresholds": {"loss": 5}}, 'such as "5%"'),
        ({"name": "a\nb"}, "control characters"),
        (
            {key: list(range(1, 99)) for key in ("rows", "cols", "rounds", "seed")},
            "limit of 20,000",
        ),
    ],
)
def test_mistake_names_the_file_the_key_and_the_likely_meaning(tmp_path, keys, message):
    with pytest.raises(BadInputError, match=r"suite\.toml") as caught:
        plan(tmp_path, **keys)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "at least one"),
        (b"[bench]\nname = 'a'", "at least one [[bench]]"),
        (KNOWN + b"case='b'\nversions='<3'", "`case` 'b' matches no case"),
        (KNOWN.replace(b"link='", b"link='https://u:pw@") + b"case='a'\nversions='<3'", "password"),
        (KNOWN + b"case='a'\nversions='3.x'", "`versions` cannot be '3.x'"),
        (b"[[benches]]", "Did you mean `bench`?"),
        (b"[[bench]]\nrows = 1,000", "line 2"),
        (b"[[bench]]\nname='a'\ndataset='binary'\nparams={eta=nan}", "`params.eta` cannot be nan"),
        ("[[bench]]".encode("utf-16"), "UTF-8"),
        (b"#" * (2**20 + 1), "1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file(tmp_path, content, message):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(BadInputError) as caught:
        load_suite(str(tmp_path / "s.toml"))
    assert message in str(caught.value)


def test_file_saved_on_windows_reads_the_same(tmp_path):
    path = write_suite(tmp_path, {"a": {}})
    clean = load_suite(str(path))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_suite(str(path)) == clean


@settings(derandomize=True, database=None)
@given(st.integers(0, 70), st.integers(1, 2**40), st.integers(0, 2**64))
def test_arithmetic_is_exact(power, cols, extra):
    assert evaluate(f"2^{power}/cols + {extra} - 1", {"cols": cols}) == 2**power // cols + extra - 1


def test_identity_covers_the_work_and_nothing_else(tmp_path):
    def identity(**keys):
        return plan(tmp_path, SERVER, **keys)[0].case.id

    changes = [
        {"dataset": "missing"}, {"dataset": {"task": "binary", "noise": 0.31}}, {"rows": 2001},
        {"cols": 9}, {"holdout_rows": 77}, {"batch_rows": 100}, {"device": "cuda"}, {"devices": 2},
        {"engine": "dask"}, {"input": "pandas"}, {"matrix": "plain"}, {"threads": 2}, {"rounds": 4},
        {"seed": 1}, {"params": {"eta": 0.2}}, {},
    ]  # fmt: skip
    assert len({identity(**change) for change in changes}) == len(changes)
    same = [
        {"timeout": 5, "samples": 9}, {"rows": "2e3"}, {"dataset": {"task": "binary"}},
        {"input": "numpy", "matrix": "quantile"}, {"params": {"objective": "binary:logistic"}},
    ]  # fmt: skip
    assert {identity(**change) for change in same} == {"a[@8ef333aad4]"}
    assert identity(params={"eta": 1, "gamma": 2}) == identity(params={"gamma": 2, "eta": 1})


def test_file_is_identified_by_its_content(tmp_path):
    def identity(name, first):
        lines = ["x,y", *(f"{first + row}.5,{row % 2}" for row in range(20))]
        (tmp_path / name).write_text("\n".join(lines))
        return plan(tmp_path, dataset={"path": name, "label": "y"}, rows=None, cols=None)[0].case.id

    assert identity("a.csv", 0) == identity("b.csv", 0) != identity("a.csv", 1)


@pytest.mark.parametrize(
    ("pattern", "rows"),
    [("a", [1, 10]), ("rows=1", [1]), ("a[rows=10]", [10]), ("*=1*", [1, 10]), ("=10", [10])],
)
def test_only(tmp_path, pattern, rows):
    assert [p.case.work.rows for p in plan(tmp_path, only=[pattern], rows=[1, 10])] == rows


@pytest.mark.parametrize("rows", [5, [5, 6]])
def test_only_takes_a_whole_id(tmp_path, rows):
    first = plan(tmp_path, rows=rows)[0]
    assert plan(tmp_path, only=[first.case.id], rows=rows) == [first]


def test_what_cannot_fit_is_streamed_or_skipped(tmp_path):
    def planned(rows, cols):
        return plan(tmp_path, SERVER, device="auto", rows=rows, cols=cols)[0]

    whole, streamed = planned(51_130_552, 42), planned(260_000_000, 108)
    assert (whole.skip, whole.case.work.batch_rows, whole.case.work.input) == (None, None, "cupy")
    assert (streamed.skip, streamed.case.work.batch_rows) == (None, 2**28 // 108)
    absurd = planned("2^64/cols + 1", 2)
    assert absurd.case.work.rows == 2**63 + 1
    assert absurd.need.device > 2**64
    assert (absurd.skip.blame, "bytes" in absurd.skip.cause) == ("nobody", True)


@pytest.mark.parametrize(
    ("cuda", "packages", "cause"),
    [
        ("12.9", {"cupy-cuda13x": "14"}, None),
        (None, {}, "XGBoost 3.5.0 was built without CUDA"),
        ("13.0", {}, "CuPy is not installed: install boostwatch's cuda13 extra"),
    ],
)
def test_gpu_case_needs_its_software(tmp_path, cuda, packages, cause):
    work = plan(tmp_path, SERVER, device="auto")[0].case.work
    problem = missing_software(work, SERVER, Build("3.5.0", "f", "3.12", packages, cuda))
    assert (work.device, problem and problem.cause) == ("cuda", cause)


@pytest.mark.parametrize("name", shipped_suites())
def test_shipped_suite_can_run_on_an_h100(name):
    for planned in plan_cases(load_suite(name).benches, SERVER):
        needs_gpus = planned.case.work.devices > 1 and planned.case.work.device == "cuda"
        is_too_much = needs_gpus or planned.case.name == "unfit"
        is_absent = planned.skip and planned.skip.cause == planned.case.work.dataset.absent
        blame = None if is_absent or not planned.skip else planned.skip.blame
        assert blame == ("nobody" if is_too_much else None)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"devices": 2, "params": {"booster": "gblinear"}}, "only for one device"),
        ({"devices": 2, "checks": ["agreement"]}, 'Try dataset = "coarse-binary"'),
        ({"signal_from": 9, "dataset": "skewed"}, 'needs dataset = "regression"'),
        ({"signal_from": 9, "params": {"min_child_weight": 5}}, "would hide the planted rows"),
    ],
)
def test_case_that_no_build_could_pass_is_refused(tmp_path, keys, message):
    with pytest.raises(BadInputError, match=message):
        plan(tmp_path, **keys)
