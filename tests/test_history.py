"""run against the stored history."""

import contextlib
import shutil

import pytest
from msgspec import structs

from boostwatch.spec.cases import Case
from boostwatch.spec.records import Metric
from boostwatch.store import Store
from driving import boostwatch, run, write_suite
from injection import inject
from test_compare import found
from test_reports import invoke

SLEEP = "import os, time; time.sleep({} * float(os.environ.get('SLOWER_HOST', 1)))"
# Only the sleep is judged closely: the tests share their machine, and each suspect costs bouts.
LOOSE = dict.fromkeys(("time", "memory", "leak"), "1000%")
STEADY = LOOSE | {"train_time": "30%"}


def night(folder, build, *arguments, benches=None, command="run", **options):
    suite = write_suite(folder, benches or {"a": {}}, thresholds=STEADY, samples=1)
    return boostwatch(folder, command, suite, "--xgboost", build, "--json", *arguments, **options)


def sleeping(folder, name, seconds):
    return inject(folder / name, {None: SLEEP.format(seconds) + f"  # {name}"})


def accept(folder, *arguments):
    return invoke("accept", "--results", folder / "results", *arguments)


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    """Of a build that sleeps for 0.05 s."""
    folder = tmp_path_factory.mktemp("first")
    assert night(folder, sleeping(folder, "old", 0.05)).code == 0
    (stored,) = Store(folder / "results", pytest.fail).runs(bool)
    # On a busy machine, its one sample could be long enough to hide what the tests inject.
    ((key, record),) = stored.records.items()
    metrics = record.metrics | {"train_time": Metric.of([0.055])}
    stored.records[key] = structs.replace(record, metrics=metrics)
    return stored


def keep(folder, stored, record=None, **changes):
    """Stores the run again, with another record or on another machine."""
    machine = structs.replace(stored.run.machine, **changes)
    header = structs.replace(stored.run, id=f"{stored.run.id}{len(changes)}", machine=machine)
    with contextlib.closing(Store(folder / "results", pytest.fail).create(header)) as journal:
        journal.add(*[record] if record else stored.in_order())


@pytest.mark.slow
def test_regression_of_a_build_replaced_in_place_stays_red_until_it_is_accepted(tmp_path):
    first = night(tmp_path, sleeping(tmp_path, "build", 0.05))
    assert (first.code, first.document["findings"]) == (0, [])
    assert "No comparable history" in first.stderr

    shutil.rmtree(tmp_path / "build")
    inject(tmp_path / "build", {None: SLEEP.format(0.2) + "; booster = proceed(eta=0.01)"})
    # The baseline is had from the cache's copy, or else it is judged by its figures.
    for env, evidence in [({}, "bouts"), ({"BOOSTWATCH_CACHE": "empty"}, "stored figures alone")]:
        done = night(tmp_path, "build", env=env)
        regressed = found(done, "regressed")
        assert (done.code, set(regressed)) == (1, {("a", "train_time"), ("a", "loss")})
        assert all(evidence in finding["reason"] for finding in regressed.values())

    done = night(tmp_path, sleeping(tmp_path, "still bad", 0.2))
    finding = found(done, "regressed")["a", "train_time"]
    assert (done.code, finding["baseline"]) == (1, first.document["runs"][0]["id"])
    assert "bouts" in finding["reason"]

    untimed = night(tmp_path, tmp_path / "still bad", "--samples", 0)
    assert "not measured again" in found(untimed, "regressed")["a", "train_time"]["reason"]
    untimed = night(tmp_path, sleeping(tmp_path, "unknown", 0.05), "--samples", 0)
    assert (untimed.code, untimed.document["findings"]) == (0, [])
    assert "a has an open regression in train_time" in untimed.stderr

    assert accept(tmp_path, "--reason", " ").exit_code == 2
    assert accept(tmp_path, "--reason", "x", "--metric", "loss").exit_code == 2
    accepted = accept(tmp_path, "--reason", "a safer algorithm", "--only", "a")
    assert (accepted.exit_code, "Accepted a train_time" in accepted.stdout) == (0, True)
    assert night(tmp_path, sleeping(tmp_path, "later", 0.2)).code == 0


@pytest.mark.slow
def test_creep_adds_up_and_a_fix_clears_it(tmp_path):
    codes = [night(tmp_path, sleeping(tmp_path, str(n), 0.1 * 1.25**n)).code for n in range(4)]
    assert (codes[:2], codes[3]) == ([0, 0], 1)
    assert night(tmp_path, sleeping(tmp_path, "fixed", 0.1)).code == 0
    assert accept(tmp_path, "--reason", "nothing is left").exit_code == 2


@pytest.mark.slow
def test_regression_outlives_the_loss_of_its_baseline(tmp_path, first_night):
    keep(tmp_path, first_night)
    (baseline,) = (tmp_path / "results").iterdir()
    bad = sleeping(tmp_path, "bad", 0.2)
    assert night(tmp_path, bad).code == 1
    baseline.write_bytes(baseline.read_bytes()[:-50])
    for command in ("run", "nightly"):
        done = night(tmp_path, bad, command=command)
        finding = found(done, "regressed")["a", "train_time"]
        assert (done.code, finding["reason"].count("restore it, or accept")) == (1, 1)
        assert (finding["ratio"], "Held against" in done.stderr) == (None, False)
    assert ", hash " in done.document["first_bad"]
    assert accept(tmp_path, "--reason", "slower").exit_code == 0
    assert night(tmp_path, bad).code == 0


@pytest.mark.slow
def test_untimed_run_clears_only_a_failure_that_it_could_have_shown(tmp_path):
    def failing(name, after_calls):
        fault = f"import xgboost; assert rows < 2000 or next(xgboost.calls) < {after_calls}"
        return inject(tmp_path / name, {None: fault}, on_import="calls = iter(range(99))")

    assert night(tmp_path, failing("at once", 0), "--samples", 0).code == 1
    late = failing("late", 1)
    assert set(found(night(tmp_path, late, "--samples", 0), "improved")) == {("a", "outcome")}
    assert night(tmp_path, late).code == 1
    assert night(tmp_path, late, "--samples", 0, "--resume").code == 1
    untimed = night(tmp_path, late, "--samples", 0)
    assert (untimed.code, untimed.cases["a"]["outcome"]) == (1, "ok")
    assert "not measured again" in found(untimed, "regressed")["a", "outcome"]["reason"]
    assert accept(tmp_path, "--reason", "harmless").exit_code == 0
    assert set(found(night(tmp_path, late), "unchanged")) == {("a", "outcome")}


def test_accepted_failure_excuses_no_other(tmp_path):
    def failing(name, message):
        return night(tmp_path, inject(tmp_path / name, {None: f"raise ValueError({message!r})"}))

    assert failing("first", "only 3 are allowed").code == 1
    assert accept(tmp_path, "--reason", "harmless").exit_code == 0
    assert set(found(failing("alike", "only 4 are allowed"), "unchanged")) == {("a", "outcome")}
    assert failing("other", "the model is corrupt").code == 1


def test_resume_times_what_was_only_checked(tmp_path):
    assert night(tmp_path, "installed", "--samples", 0).code == 0
    assert night(tmp_path, "installed", "--resume").value("a", "train_time") > 0


def test_baseline_is_had_again_after_a_patch_of_python_only(first_night):
    build = first_night.run.build
    stored, *later = (structs.replace(build, python=v) for v in ("3.14.1", "3.14.8", "3.15.1"))
    assert [other.can_stand_for(stored) for other in later] == [True, False]


@pytest.mark.slow
def test_slower_host_raises_no_alarm(tmp_path, first_night):
    keep(tmp_path, first_night)
    old, new = first_night.run.build.spec, sleeping(tmp_path, "new", 0.05)
    same_build = night(tmp_path, old, env={"SLOWER_HOST": "4"})
    assert same_build.code == 0
    assert (
        "the machine has changed" in found(same_build, "inconclusive")["a", "train_time"]["reason"]
    )
    other_build = night(tmp_path, new, env={"SLOWER_HOST": "4"})
    assert other_build.code == 0
    assert ("a", "train_time") in found(other_build, "unchanged")


@pytest.mark.slow
def test_faster_host_hides_no_regression(tmp_path, first_night):
    (record,) = first_night.in_order()
    slow = structs.replace(record, metrics=record.metrics | {"train_time": Metric.of([0.4])})
    keep(tmp_path, first_night, slow, host="another")
    assert night(tmp_path, sleeping(tmp_path, "new", 0.2)).code == 1


def test_other_hardware_and_changed_cases_have_no_history(tmp_path, first_night):
    (record,) = first_night.in_order()
    moved = Case.of("moved", {}, structs.replace(record.case.work, rounds=5))
    keep(tmp_path, first_night)
    keep(tmp_path, first_night, structs.replace(record, case=moved), cpu="another")
    benches = {"a": {"rounds": 4}, "moved": {"rounds": 5}}
    done = night(tmp_path, sleeping(tmp_path, "new", 0.2), benches=benches)
    assert (done.code, done.document["findings"], done.cases["moved"]["id"]) == (0, [], moved.id)
    assert "No comparable history for 2 of 2" in done.document["notes"][0]


@pytest.mark.slow
def test_build_that_fails_only_when_a_suspect_is_confirmed_is_red(tmp_path, first_night):
    keep(tmp_path, first_night)
    flaky = inject(tmp_path / "flaky", {None: SLEEP.format(0.2) + "; assert seed < 2"})
    done = night(tmp_path, flaky)
    assert (done.code, done.cases["a"]["outcome"]) == (1, "ok")
    assert "when it was measured again" in found(done, "regressed")["a", "outcome"]["reason"]
    assert accept(tmp_path, "--reason", "rare").exit_code == 0
    done = night(tmp_path, flaky)
    assert "accepted (rare)" in found(done, "unchanged")["a", "outcome"]["reason"]
    # On a busy machine, stored figures may leave it at a doubt.
    assert [f["metric"] for f in done.document["findings"] if f["exit_code"]] == ["train_time"]


@pytest.mark.slow
def test_late_failure_is_repeated_until_it_is_mended_and_its_script_shows_it(tmp_path, first_night):
    keep(tmp_path, first_night)
    flaky = inject(tmp_path / "flaky", {None: SLEEP.format(0.03) + "; assert seed < 2"})
    assert night(tmp_path, flaky, env={"SLOWER_HOST": "8"}).code == 1
    for options in ([], ["--samples", 0]):
        assert set(found(night(tmp_path, flaky, *options), "regressed")) == {("a", "outcome")}
    assert boostwatch(tmp_path, "repro").code == 0
    assert night(tmp_path, sleeping(tmp_path, "mended", 0.03)).code == 0


@pytest.mark.slow
def test_each_accepted_late_failure_is_excused_but_no_doubt_passes(tmp_path):
    assert night(tmp_path, sleeping(tmp_path, "good", 0.2)).code == 0
    fault = SLEEP.format(0.29) + "; assert seed != 2, 'one'; assert seed != 3, 'another'"
    flaky = inject(tmp_path / "flaky", {None: fault})
    for _ in range(2):
        assert night(tmp_path, flaky).code == 1
        assert accept(tmp_path, "--reason", "rare", "--metric", "outcome").exit_code == 0
    done = night(tmp_path, flaky)
    assert ("a", "outcome") in found(done, "unchanged")
    assert done.code in (1, 3)


@pytest.mark.slow
def test_resuming_changes_no_verdict(tmp_path, first_night):
    keep(tmp_path, first_night)
    bad = sleeping(tmp_path, "bad", 0.2)
    assert night(tmp_path, bad).code == 1
    assert night(tmp_path, bad, "--samples", 0, "--resume").code == 1
    assert accept(tmp_path, "--reason", "slower").exit_code == 0
    assert [night(tmp_path, bad, *options).code for options in (["--resume"], [])] == [0, 0]


@pytest.mark.slow
def test_vanished_case_and_new_skip_fail_until_accepted(tmp_path):
    benches = {"kept": {}, "gone": {"rows": 100}, "paged": {"matrix": "external"}}
    assert run(tmp_path, benches, thresholds=LOOSE).code == 0
    assert run(tmp_path, benches, "--only", "kept").code == 0
    del benches["gone"]
    older = inject(tmp_path / "older", on_import="__version__ = '2.1.0'")
    for _ in range(2):
        done = run(tmp_path, benches, "--xgboost", older, thresholds=LOOSE)
        regressed = found(done, "regressed")
        assert (done.code, set(regressed)) == (1, {("gone", "outcome"), ("paged", "outcome")})
    assert accept(tmp_path, "--reason", "dropped").exit_code == 0
    assert run(tmp_path, benches, "--xgboost", older, thresholds=LOOSE).code == 0
