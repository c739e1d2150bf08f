"""The nightly job's budget, shards and blame. selfbench/rehearsal.py runs the whole workflow."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec import structs

from boostwatch.builds.specs import parse_build
from boostwatch.judge.ledger import Ledger
from boostwatch.recalling import recall
from boostwatch.running import Result
from boostwatch.spec.findings import Finding, Judgement
from boostwatch.spec.metrics import RULES
from boostwatch.store import Store, StoredRun
from boostwatch.tracing import Tracer
from driving import boostwatch, run, write_suite
from injection import inject, wheel_of
from test_compare import git
from test_reports import CRASH, MACHINE, build, ended, invoke, judge, keep, record, slower

HISTORY = Path(__file__).parents[1] / ".ci" / "history"


def nightly(folder, suite, *arguments):
    return boostwatch(folder, "nightly", suite, "--json", *arguments)


def test_a_fault_is_traced_to_its_wheel_and_stays_red_when_its_case_is_cut(tmp_path):
    fault = {None: "assert rounds != 4, 'broken'"}
    good, _, bad = (wheel_of(tmp_path / "wheels", f"9.{n}", fault if n else {}) for n in range(3))
    suite = write_suite(tmp_path, {"breaks": {"rounds": 4}, "holds": {}}, samples=0)
    assert boostwatch(tmp_path, "run", suite, "--xgboost", good).code == 0

    traced = nightly(tmp_path, suite, "--xgboost", bad, "--only", "breaks")
    assert (traced.code, traced.document["first_bad"]) == (1, "9.1")
    assert (tmp_path / "html" / "index.html").exists()

    # With no time, only the case that has waited longest runs.
    hurried = nightly(tmp_path, suite, "--xgboost", bad, "--minutes", 0)
    assert (hurried.code, hurried.document["first_bad"], [*hurried.cases]) == (1, "9.1", ["holds"])
    assert "breaks: cut by the budget" in hurried.stderr


@pytest.mark.slow
def test_a_shard_measures_its_part_and_misses_no_other(tmp_path):
    suite = write_suite(tmp_path, {"a": {}, "d": {"rounds": 4}}, samples=0)
    nights = [nightly(tmp_path, suite, "--shard", f"{n}/2") for n in (1, 2)]
    assert [(night.code, [*night.cases]) for night in nights] == [(0, ["d"]), (0, ["a"])]
    results = "--results", tmp_path / "results"
    assert invoke("report", *results).exit_code == 0
    max((tmp_path / "results").glob("*.judgement.jsonl")).unlink()  # as if killed while confirming
    assert invoke("report", *results).exit_code == 3


@pytest.mark.parametrize(
    ("option", "message"), [("--shard=3/2", "from 1 to N"), ("--html=.", "not an earlier")]
)
def test_a_mistake_is_refused_before_measuring(tmp_path, monkeypatch, option, message):
    monkeypatch.chdir(tmp_path)
    refused = invoke("nightly", write_suite(tmp_path, {"a": {}}), option)
    assert (refused.exit_code, message in refused.stderr) == (2, True)
    assert not Path("results").exists()


def context_of(store):
    return SimpleNamespace(store=store, machine=MACHINE, cases=[])


@pytest.mark.parametrize(("is_judged", "first_bad"), [(True, "dev2"), (False, "dev4")])
def test_the_first_red_night_is_named_though_it_was_stopped_early(tmp_path, is_judged, first_bad):
    """Before its tracing, or even its verdict. The builds are one folder that is written over."""
    store, crashed = Store(tmp_path / "results", pytest.fail), record("a", CRASH)
    origin = str(inject(tmp_path / "build"))
    first, *later, last = (structs.replace(build(f"dev{n}"), origin=origin) for n in range(1, 5))
    keep(store, [record("a")], of=first)
    for day, built in enumerate(later if is_judged else [last], 1):
        keep(store, [crashed], [ended(crashed)] * is_judged, 24 * day, built)
    tonight = StoredRun(keep(store, [crashed], hours=99, of=last), {crashed.case.id: crashed})
    result = Result(tonight, [ended(crashed)])
    Tracer(context_of(store), result).trace(parse_build(origin))
    assert result.findings[0].first_bad.startswith(f"XGBoost {first_bad}, hash")


@pytest.mark.slow
def test_a_failure_of_another_kind_is_traced_anew(tmp_path):
    faults = [{}, {None: "raise ValueError('broken')"}, {}, {None: "import os; os.abort()"}]
    wheels = [wheel_of(tmp_path / "wheels", f"9.{n}", fault) for n, fault in enumerate(faults)]
    suite = write_suite(tmp_path, {"a": {}}, samples=0)
    nights = [nightly(tmp_path, suite, "--xgboost", wheels[n]) for n in (0, 1, 3)]
    assert [night.document.get("first_bad") for night in nights] == [None, "9.1", "9.3"]


def ledger_for(store, *cases, suite="my"):
    judgements = list(store.read(Judgement, Finding, bool))
    return Ledger(recall(store, bool), judgements, suite, [r.case.id for r in cases])


def test_a_renamed_case_keeps_its_open_regression_until_it_is_mended(tmp_path):
    store = Store(tmp_path, pytest.fail)
    old, new, newer = map(record, ("old", "new", "newer"))

    def is_open(measured, *others, **options):
        standing = ledger_for(store, measured, *others, **options).standing
        return (measured.case.id, "train_time") in standing

    keep(store, [old], [slower(old)])
    assert [is_open(new), is_open(new, old), is_open(new, suite="other")] == [True, False, False]
    keep(store, [new], [Finding(new.case.id, "train_time", "unchanged", "mended")], 24)
    assert [is_open(new), is_open(newer)] == [False, False]


@pytest.mark.slow
def test_a_former_name_leaves_nothing_to_accept_and_a_twin_is_no_new_name(tmp_path):
    fault = {None: "import xgboost; assert rows < 2000 or not next(xgboost.calls)"}
    bad = "--xgboost", inject(tmp_path / "bad", fault, on_import="calls = iter(range(99))")
    twins = {"old": {}, "twin": {"samples": 0}}
    assert run(tmp_path, twins, *bad, "--only=old").code == 1
    assert run(tmp_path, twins, *bad, "--only=twin").code == 0
    assert run(tmp_path, {"new": {"samples": 0}}, *bad).code == 1
    assert run(tmp_path, {"new": {}}).code == 0
    assert invoke("accept", "--reason", "all", "--results", tmp_path / "results").exit_code == 2


def test_crashes_by_any_signal_have_one_first_bad_build(tmp_path):
    store, crashed = Store(tmp_path, pytest.fail), record("a", CRASH)
    keep(store, [crashed], [structs.replace(ended(crashed), gist="SIGSEGV", first_bad="9.1")])
    tonight = StoredRun(keep(store, [crashed], hours=24), {crashed.case.id: crashed})
    result = Result(tonight, [structs.replace(ended(crashed), gist="SIGABRT")])
    Tracer(context_of(store), result).trace(None)
    assert result.findings[0].first_bad == "9.1"


def baseline_of(store, measured):
    return ledger_for(store, measured).baseline(
        measured.case, "train_time", RULES["cuda"]["train_time"], "box"
    )


@pytest.mark.parametrize("is_cut", [True, False])
def test_accepting_a_case_that_was_cut_or_untimed_leaves_it_a_baseline(tmp_path, is_cut):
    store, wide = Store(tmp_path, pytest.fail), record("wide")
    keep(store, [wide], of=build("3.2.0"))
    bad = keep(store, [wide], [slower(wide)], 24)
    ran = record("other", rows=5) if is_cut else structs.replace(wide, metrics={})
    last = keep(store, [ran], [slower(wide)], 48, cut=[wide] * is_cut)
    judge(store, last, [slower(wide)], 2, "worth it")
    assert baseline_of(store, wide).run == bad


def test_only_an_earlier_build_takes_the_place_of_a_lost_baseline(tmp_path):
    store, wide = Store(tmp_path, pytest.fail), record("wide")
    keep(store, [wide], [slower(wide, baseline="lost")], 24)
    keep(store, [wide], hours=48, of=build("3.4.0"))
    assert baseline_of(store, wide) is None
    earlier = keep(store, [wide], of=build("3.2.0"))
    assert baseline_of(store, wide).run == earlier


def test_a_timed_failure_is_held_against_the_last_timed_pass(tmp_path):
    store, wide = Store(tmp_path, pytest.fail), record("wide")
    timed = keep(store, [wide], of=build("3.2.0"))
    untimed = keep(store, [structs.replace(wide, metrics={})], hours=24)
    ledger = ledger_for(store, wide)
    assert [ledger.passed_on(wide.case.id, flag) for flag in (True, False)] == [timed, untimed]


def test_runners_merge_their_history_through_a_branch(tmp_path):
    git(tmp_path, "init", "--bare", "origin")

    def history(name, action):
        return subprocess.run([HISTORY, action], cwd=tmp_path / name).returncode

    for name in "abc":
        git(tmp_path, "clone", "origin", name)
    for name in "ab":
        assert history(name, "get") == 0
        (tmp_path / name / "results" / name).touch()
    assert [history("a", "keep"), history("b", "keep"), history("c", "get")] == [0, 0, 0]
    assert sorted(path.name for path in (tmp_path / "c" / "results").glob("[ab]")) == ["a", "b"]
    (tmp_path / "origin").rename(tmp_path / "gone")
    (tmp_path / "c" / "results" / "c").touch()
    assert 0 not in [history("c", "get"), history("c", "keep")]
    (tmp_path / "gone").rename(tmp_path / "origin")
    assert [history("c", "keep"), history("a", "get")] == [0, 0]
    assert (tmp_path / "a" / "results" / "c").exists()


def test_history_that_was_never_fetched_is_not_committed_to_the_clone(tmp_path):
    git(tmp_path, "init", "--bare", "origin")
    git(tmp_path, "clone", "origin", "a")
    (tmp_path / "a" / "results").mkdir()
    (tmp_path / "a" / "unfinished work").touch()
    assert subprocess.run([HISTORY, "keep"], cwd=tmp_path / "a").returncode == 2
    assert not (tmp_path / "a" / ".git" / "index").exists()
