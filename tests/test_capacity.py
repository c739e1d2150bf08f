"""The search for the most rows that fit, the memory model, and capacity as a metric."""

import shutil

import pytest
from msgspec.structs import replace

from boostwatch.errors import BadInputError
from boostwatch.matches import Match
from boostwatch.planning import plan_cases
from boostwatch.sizing.estimate import estimate
from boostwatch.sizing.model import Model, peaks_of
from boostwatch.sizing.questions import read_param, read_question
from boostwatch.sizing.search import bounds_of, find_capacity
from boostwatch.spec.findings import Bout
from boostwatch.spec.records import Metric, Problem, Record
from driving import MIB, boostwatch, run, write_suite
from injection import inject
from test_suite import GIB, LAPTOP, SERVER, plan

ROOM = {"host": 1000 * GIB, "device": 80 * GIB}


def search(planned, bend=lambda rows, name, size: size, fault=None):
    """On a curve of memory that is the estimate, bent."""

    def measure(work):
        sizes = {name: bend(work.rows, name, size) for name, size in estimate(work).items()}
        over = [peak for peak in peaks_of(sizes) if peak.size > ROOM[peak.place]]
        problem = Problem("device_oom", "xgboost", "full", over[0].phase) if over else None
        problem = problem or (fault and fault(work.rows))
        metrics = {} if problem else {name: Metric.of([size]) for name, size in sizes.items()}
        return Record(replace(planned.case, work=work), metrics=metrics, problem=problem)

    return find_capacity(planned.case, SERVER, ROOM, measure, lambda _: None)


def question(folder, **keys):
    return plan(folder, SERVER, **{"device": "cuda", "cols": 42, "capacity": True} | keys)[0]


@pytest.mark.parametrize(
    ("bend", "phase", "runs"),
    [
        (lambda rows, name, size: size, "matrix", 5),
        (lambda rows, name, size: size + 300 * rows * (name == "train_device_peak"), "train", 5),
        (lambda rows, name, size: size / 5, "matrix", 7),
        # What small runs cannot show: a jump, and a sketch that takes whatever is free.
        (lambda rows, name, size: size * (50 if rows > 10**8 and "ing" in name else 1), "data", 14),
        (
            lambda rows, name, size: (
                max(size, min(2000 * rows, 79.3 * GIB - 172 * rows))
                if name == "matrix_device_peak"
                else size
            ),
            "matrix",
            14,
        ),
    ],
)
def test_search_brackets_the_limit_however_wrong_the_estimate(tmp_path, bend, phase, runs):
    record = search(question(tmp_path), bend)
    passed, failed = bounds_of(record.attempts)
    assert record.metrics["capacity"].value == passed.rows < failed.rows <= 1.05 * passed.rows
    assert (failed.problem.phase, len(record.attempts) <= runs) == (phase, True), record.attempts


def test_search_keeps_queries_whole(tmp_path):
    record = search(question(tmp_path, dataset={"task": "ranking", "group": 777}))
    assert {attempt.rows % 777 for attempt in record.attempts} == {0}


def test_fault_that_comes_with_size_is_narrowed_down_and_is_no_capacity(tmp_path):
    crash = Problem("crash", "xgboost", "SIGSEGV", "matrix")
    record = search(question(tmp_path), fault=lambda rows: crash if rows * 42 > 2**31 else None)
    passed, failed = bounds_of(record.attempts)
    assert (record.outcome, record.metrics) == ("crash", {})
    assert passed.rows <= 2**31 / 42 < failed.rows <= 1.05 * passed.rows
    assert f"where {passed.rows:,} pass: SIGSEGV" in record.problem.cause


def test_search_does_not_fill_the_disk(tmp_path):
    cols = shutil.disk_usage(tmp_path).total // 100
    keys = {"device": "cpu", "matrix": "external", "memory_limit": GIB, "holdout_rows": 1}
    planned = plan(tmp_path, capacity=True, **keys)[0]
    case = replace(planned.case, work=replace(planned.case.work, cols=cols))
    assert "Set TMPDIR" in search(replace(planned, case=case)).problem.cause


@pytest.mark.parametrize("engine", ["local", "dask"])
@pytest.mark.parametrize(
    ("factor", "verdict"), [(1.07, "regressed"), (1.01, "unchanged"), (0.9, "improved")]
)
def test_fewer_rows_are_a_regression(tmp_path, engine, factor, verdict):
    planned = question(tmp_path, engine=engine)
    bout = Bout(search(planned), search(planned, lambda rows, name, size: size * factor))
    match = Match.of(planned)
    while not match.is_settled:
        match.add(bout, 1)
    assert [(f.metric, f.verdict) for f in match.findings] == [("capacity_row_bytes", verdict)]


def test_data_is_streamed_only_when_that_is_asked_for(tmp_path):
    def batches(**keys):
        return plan(tmp_path, rows=33_000_000, cols=80, **keys)[0].case.work.batch_rows

    assert batches()
    assert batches(batch_rows="whole") is None
    assert batches(capacity=True, memory_limit=GIB) is None
    assert batches(capacity=True, memory_limit=GIB, batch_rows=500) == 500


@pytest.mark.parametrize(
    ("rows", "cols", "keys", "mib"),
    [
        (100_000, 1000, {"params": {"max_depth": 10}}, (1024, 3136)),
        (400_000, 2000, {}, (1729, 1189)),
        (1_000_000, 50, {}, (767, 158)),
        (30_000_000, 20, {"dataset": "multiclass"}, (1488, 4072)),
        (30_000_000, 20, {"dataset": "missing", "batch_rows": 3_000_000}, (960, 2083)),
        (30_000_000, 20, {"matrix": "plain"}, (4921, 10757)),
        (30_000_000, 20, {"input": "cudf"}, (3777, 2012)),
        (186_235_991, 42, {}, (17050, 16064)),
    ],
)
def test_estimate_is_near_what_a_gpu_measured(tmp_path, rows, cols, keys, mib):
    work = plan(tmp_path, SERVER, device="cuda", rows=rows, cols=cols, **keys)[0].case.work
    sizes = [estimate(work)[f"{phase}_device_peak"] / MIB for phase in ("matrix", "train")]
    assert sizes == pytest.approx(mib, rel=0.03)


def test_stored_run_corrects_near_shapes_of_its_kind_only(tmp_path):
    work, model = plan(tmp_path, rows=10**6, cols=50)[0].case.work, Model(LAPTOP)
    model.learn(work, {"train_host_peak": 2 * estimate(work)["train_host_peak"]})

    def correction(**changes):
        other = replace(work, **changes)
        return model.sizes(other)["train_host_peak"] / estimate(other)["train_host_peak"]

    assert correction() == 2
    assert 1.8 < correction(rows=1_500_000, cols=40) < 2
    assert correction(rows=10**9) == pytest.approx(1, abs=0.01)
    assert correction(matrix="plain") == pytest.approx(1)
    for cols in range(1, 100):
        model.learn(replace(work, rows=10, cols=cols), {"train_host_peak": cols})
    assert correction() == 2
    assert model.sizes(replace(work, rows=10, cols=77))["train_host_peak"] == 77


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"memory": "lots"}, "--memory cannot be 'lots'"),
        ({"memory": "17 GiB"}, "to the 16 GiB that this machine has"),
        ({"keys": {"matrix": "quantil"}}, "Did you mean `quantile`?"),
        ({"suite_name": "smoke", "keys": {"cols": 3}}, "--cols cannot be given with a SUITE"),
        ({"only": ["a"]}, "--only chooses among the cases of a SUITE"),
    ],
)
def test_mistakes_are_named(changes, message):
    usual = {"suite_name": None, "only": [], "keys": {}, "params": {}, "memory": None, "rounds": 1}
    with pytest.raises(BadInputError) as raised:
        plan_cases(read_question(**usual | changes).suite_for(LAPTOP, True).benches, LAPTOP)
    assert message in str(raised.value)


def test_parameter_needs_a_value():
    with pytest.raises(BadInputError, match="Write NAME=VALUE"):
        read_param("max_depth")


def test_any_case_of_a_suite_becomes_a_search_on_its_own_device():
    asked = read_question("nightly", ["predict-older", "exact"], {}, {}, "2GiB", None)
    cases = plan_cases(asked.suite_for(SERVER, True).benches, SERVER)
    found = {(p.case.work.device, p.case.work.capacity, p.is_timed, p.timeout) for p in cases}
    assert found == {(device, 2 * GIB, True, 3600) for device in ("cpu", "cuda")}


def test_bench_on_the_cpu_has_to_name_its_memory(tmp_path):
    with pytest.raises(BadInputError, match="needs a `memory_limit`"):
        plan(tmp_path, capacity=True)


@pytest.mark.parametrize(
    ("device", "mib", "place"),
    [("cpu", 220, "host"), pytest.param("cuda", 4096, "device", marks=pytest.mark.gpu)],
)
def test_answer_fits_and_five_percent_more_does_not(tmp_path, device, mib, place):
    options = ["--cols=4", "--param=max_depth=2", "--rounds=1", f"--memory={mib}MiB"]
    done = boostwatch(tmp_path, "capacity", *options, "--device", device, "--json")
    case = done.cases["capacity"]
    answer = case["answer"]
    assert (done.code, case["batch_rows"]) == (0, None)
    assert (answer["place"], answer["phase"]) == (place, "train")
    assert answer["rows"] < answer["failed_rows"] <= 1.05 * answer["rows"]
    assert 0.93 * mib * MIB < answer["peaks"][place]["train"] <= mib * MIB

    keys = {"rows": answer["rows"], "cols": 4, "device": device, "params": {"max_depth": 2}}
    planned = boostwatch(tmp_path, "plan", write_suite(tmp_path, {"a": keys}), "--json")
    predicted = planned.cases["a"]["predicted"]
    assert (predicted["phase"], predicted["runs"] >= 3) == ("train", True)
    assert predicted[f"{place}_footprint"] == answer["peaks"][place]["train"]


@pytest.mark.slow
def test_build_that_takes_more_for_each_row_fails_the_gate(tmp_path):
    build = inject(tmp_path / "build", {None: "ballast = b'x' * (40 * rows)"})
    benches = {"a": {"capacity": True, "memory_limit": 240 * MIB, "rounds": 1}}
    assert run(tmp_path, benches).code == 0
    done = run(tmp_path, benches, "--xgboost", build)
    [finding] = done.document["findings"]
    assert (done.code, finding["metric"]) == (1, "capacity_row_bytes")
