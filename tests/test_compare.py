"""compare and bisect, on real XGBoost with faults too large for a busy machine to hide."""

import subprocess
from itertools import pairwise

import pytest

from driving import DEVICES, MIB, boostwatch, write_suite
from injection import inject, layer_code, make_wheel

LINK = "https://example.org/1"
KEEP = "import builtins; builtins.__dict__.setdefault('kept', []).append({})"
# A case picks its fault by its rounds, as compare changes the seed.
BY_ROUNDS = "exec({!r}.get(rounds, ''))"
LOOSE = {"time": "1000%"}


def compare(folder, suite, base, head, *arguments):
    return boostwatch(folder, "compare", base, head, "--suite", suite, "--json", *arguments)


def found(done, verdict):
    findings = done.document["findings"]
    return {
        (f["case"].partition("[")[0], f["metric"]): f for f in findings if f["verdict"] == verdict
    }


@pytest.fixture(scope="module", params=DEVICES)
def compared(request, tmp_path_factory):
    folder, device = tmp_path_factory.mktemp("compared"), request.param
    block = "__import__('cupy').empty({}, 'u1')" if device == "cuda" else "b'x' * {}"
    leak = KEEP.format(block.format(4 * MIB))
    in_head = {
        "slow": "import time; time.sleep(0.2)",
        "hungry": "kept = " + block.format(50 * MIB),
        "leak": leak,
        "predict leak": (
            "booster = proceed(); real = booster.inplace_predict; own = []\n"
            f"booster.inplace_predict = lambda x: own.append({block.format(MIB)}) or real(x)"
        ),
        # As the other build's worker does, on a GPU.
        "between turns": f"import signal; signal.signal(signal.SIGCONT, lambda *_: exec({leak!r}))",
        "worse": "booster = proceed(eta=0.1)",
        "reseeded": "booster = proceed(seed=seed + 1000)",
        "nan": "booster = proceed(); booster.inplace_predict = lambda x: x[:, 0] * float('nan')",
        "crash": "import os; os.abort()",
        "known": "raise ValueError('as expected')",
        "both": "raise ValueError('always')",
    }
    in_base = {"mended": "raise ValueError('once')", "both": in_head["both"]}
    rounds = {name: n for n, name in enumerate([*in_head, "mended", "stale", "same"], start=3)}
    benches = {name: {"rounds": count} for name, count in rounds.items()}
    benches["reseeded"] |= {"params": {"subsample": 0.8}, "rows": 10_000, "samples": 1}
    suite = write_suite(folder, benches, device=device, thresholds=LOOSE, holdout_rows=5000)
    suite.write_text(suite.read_text().replace('"1000%"', '"200%"', 1))
    with suite.open("a") as file:
        for name in ("known", "stale"):
            file.write(f'\n[[known_failure]]\ncase = "{name}"\nversions = ">=1"\nlink = "{LINK}"\n')
    base, head = (
        inject(folder / name, {None: BY_ROUNDS.format({rounds[k]: v for k, v in faults.items()})})
        for name, faults in [("base", in_base), ("head", in_head)]
    )
    return compare(folder, suite, base, head), "device" if device == "cuda" else "host"


def test_each_fault_is_found_on_its_metric_and_nothing_else_is(compared):
    done, place = compared
    regressed = found(done, "regressed")
    expected = {
        ("slow", "train_time"),
        ("hungry", f"{place}_peak"),
        ("leak", f"{place}_leak"),
        ("predict leak", f"predict_{place}_leak"),
        ("worse", "loss"),
        ("nan", "outcome"),
        ("crash", "outcome"),
    }
    assert done.code == 1
    assert expected <= regressed.keys()
    assert {name for name, _ in regressed} == {name for name, _ in expected}
    slow = regressed["slow", "train_time"]
    assert 3 < slow["interval"][0] < slow["ratio"] < slow["interval"][1]
    assert "SIGABRT" in regressed["crash", "outcome"]["reason"]


def test_failures_that_are_known_mended_or_in_both_builds(compared):
    done, _ = compared
    unchanged, improved = found(done, "unchanged"), found(done, "improved")
    assert LINK in unchanged["known", "outcome"]["reason"]
    assert [unchanged[name, "outcome"]["exit_code"] for name in ("known", "both")] == [0, 1]
    assert "known failure passes" in improved["stale", "outcome"]["reason"]
    assert "once" in improved["mended", "outcome"]["reason"]


@pytest.mark.slow
def test_builds_take_turns_in_several_fresh_processes(tmp_path):
    log = tmp_path / "log"
    note = "import os; rows > 512 and open({!r}, 'ab', buffering=0).write(b'{}%d ' % os.getpid())"
    base, head = (inject(tmp_path / side, {None: note.format(str(log), side)}) for side in "ab")
    suite = write_suite(tmp_path, {"a": {}}, thresholds=LOOSE, samples=5)
    done = boostwatch(tmp_path, "compare", base, head, "--suite", suite)
    assert (done.code, "Passed" in done.stdout) == (0, True)
    calls = log.read_text().split()
    assert len(set(calls)) >= 8
    orders = [first[0] + second[0] for first, second in list(pairwise(calls))[::2]]
    assert set(orders) == {"ab", "ba"}


def test_too_noisy_a_comparison_exits_3(tmp_path):
    noise = "import time, secrets; time.sleep(0.3 * (seed % 2 == {}))"
    base, head = (inject(tmp_path / str(n), {None: noise.format(n)}) for n in (0, 1))
    done = compare(tmp_path, write_suite(tmp_path, {"a": {}}, samples=1), base, head, "--budget", 6)
    assert done.code == 3
    assert ("a", "train_time") in found(done, "inconclusive")


def test_new_skip_fails(tmp_path):
    older = inject(tmp_path / "older", on_import="__version__ = '2.1.0'")
    done = compare(
        tmp_path, write_suite(tmp_path, {"a": {"matrix": "external"}}), "installed", older
    )
    assert done.code == 1
    assert "needs XGBoost 3.0" in found(done, "regressed")["a", "outcome"]["reason"]


@pytest.mark.parametrize(
    "fault", [{"on_import": "__version__ = '2.1.0'"}, {"faults": {None: "raise ValueError"}}]
)
@pytest.mark.slow
def test_case_that_base_cannot_run_is_not_a_pass(tmp_path, fault):
    older = inject(tmp_path / "older", **fault)
    suite = write_suite(tmp_path, {"a": {"matrix": "external"}})
    assert compare(tmp_path, suite, older, "installed").code == 3


@pytest.mark.slow
def test_script_need_not_pass_on_a_base_that_skipped_the_case(tmp_path):
    fault = {None: "raise ValueError('broken')"}
    older = inject(tmp_path / "older", fault, on_import="__version__ = '2.1.0'")
    suite = write_suite(tmp_path, {"a": {"matrix": "external"}})
    assert compare(tmp_path, suite, older, inject(tmp_path / "head", fault)).code == 1
    assert boostwatch(tmp_path, "repro").code == 0


@pytest.mark.slow
def test_base_that_fails_once_hides_no_regression(tmp_path):
    base = inject(tmp_path / "base", {1: "raise ValueError('flaky')"})
    head = inject(tmp_path / "head", {None: "booster = proceed(eta=0.1)"})
    done = compare(tmp_path, write_suite(tmp_path, {"a": {}}, thresholds=LOOSE), base, head)
    assert (done.code, set(found(done, "regressed"))) == (1, {("a", "loss")})


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    command = ["git", *identity, "-c", "protocol.file.allow=always", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.mark.slow
def test_bisect_names_the_first_bad_commit_of_each_finding_and_reuses_its_work(tmp_path):
    checkout = inject(tmp_path / "checkout")
    code = checkout / "xgboost" / "__init__.py"
    clean = code.read_text()
    worse = {3: "booster = proceed(eta=0.1)"}
    other = worse | {4: "raise ValueError('another fault')"}
    both, later = (worse | {4: f"raise ValueError('broken at line {line}')"} for line in (7, 12))
    git(checkout, "init")
    shas = []
    for number, faults in enumerate([{}, {}, worse, None, worse, None, other, both, later]):
        wrapped = {None: BY_ROUNDS.format(faults)}
        content = clean.replace("_inject({})", f"_inject({wrapped!r})") + f"\n# {number}"
        code.unlink(missing_ok=True)
        if faults is not None:
            code.write_text(content)
        elif number == 5:
            code.write_text("raise ImportError('half done')")
        git(checkout, "add", "--all")
        git(checkout, "commit", "-m", number)
        shas.append(git(checkout, "rev-parse", "HEAD").strip())
    suite = write_suite(tmp_path, {"a": {"rounds": 3}, "b": {"rounds": 4}}, thresholds=LOOSE)
    arguments = ["bisect", "checkout@HEAD~8", "checkout@HEAD", "--suite", suite, "--json"]

    done = boostwatch(tmp_path, *arguments)
    assert (done.code, done.document["first_bad"]) == (1, shas[2])
    culprits = [(c["metric"], c["first_bad"], c["untested"]) for c in done.document["culprits"]]
    assert culprits == [("loss", shas[2], []), ("outcome", shas[7], shas[5:7])]
    assert git(checkout, "status", "--porcelain") == ""

    stored = set(tmp_path.glob("results/*.comparison.jsonl"))
    again = boostwatch(tmp_path, *arguments)
    assert again.document["culprits"] == done.document["culprits"]
    assert set(tmp_path.glob("results/*.comparison.jsonl")) == stored

    backwards = boostwatch(tmp_path, "bisect", "checkout@HEAD", "checkout@HEAD~1")
    assert (backwards.code, "not an ancestor" in backwards.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(("old", "new", "untested"), [(0, 1, ["9.1"]), (1, 0, [])])
def test_an_older_fault_clears_a_build_only_if_it_comes_later(tmp_path, old, new, untested):
    faults = [
        "raise ValueError('in training')",
        "booster = proceed(); booster.inplace_predict = lambda x: 1 / 0",
    ]
    layers = {
        f"9.{n}": layer_code(f"9.{n}", {None: faults[f]}) for n, f in enumerate([old, old, new])
    }
    good, _, bad = (
        make_wheel(tmp_path, "xgboost", version, {"xgboost/__init__.py": code})
        for version, code in layers.items()
    )
    suite = write_suite(tmp_path, {"a": {}}, samples=0)
    done = boostwatch(tmp_path, "bisect", good, bad, "--suite", suite, "--json")
    (culprit,) = done.document["culprits"]
    assert (culprit["first_bad"], culprit["untested"]) == ("9.2", untested)
