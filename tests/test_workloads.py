"""A user's own code as a case."""

import shutil

import pytest

import boostwatch
from driving import DEVICES, MIB, SMALL, run, write_suite
from driving import boostwatch as command
from injection import inject

CODE = """\
import ctypes, os, time
import xgboost as xgb
from parts.sizes import KEPT

kept = []

def plain(inputs):
    matrix = xgb.QuantileDMatrix(inputs.x, inputs.y, **inputs.options)
    return xgb.train(inputs.params, matrix, inputs.rounds)

def leaky(inputs):
    kept.append(b"1" * KEPT)
    if inputs.params["device"] == "cuda":
        import cupy
        kept.append(cupy.ones(KEPT, "int8"))

def misspelt(inputs):
    return xgb.train(inputs.params, inputs.x)

def doubting(inputs):
    assert plain(inputs).num_boosted_rounds() == 99, "too few rounds"

def crashing(inputs): ctypes.string_at(0)
def hanging(inputs): time.sleep(600)
def greedy(inputs): bytearray(2**46)
def no_argument(): pass
def number(inputs): return 1
def other_objective(inputs): return xgb.XGBRegressor(n_estimators=1).fit(inputs.x, inputs.y)
def newer(inputs): xgb.spare
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "own" / "parts").mkdir(parents=True)
    (tmp_path / "own" / "mine.py").write_text(CODE)
    (tmp_path / "own" / "parts" / "sizes.py").write_text("from .units import MIB\nKEPT = 8 * MIB")
    (tmp_path / "own" / "parts" / "units.py").write_text("MIB = 2**20")
    return tmp_path / "own"


def benches(*functions):
    return {name: {"workload": f"mine.py:{name}"} for name in functions}


def planned_id(folder, **keys):
    suite = write_suite(folder, benches("plain"), **keys)
    return boostwatch.plan(suite, results=folder / "results").cases[0]["id"]


@pytest.mark.parametrize("device", DEVICES)
def test_a_workload_is_measured_as_the_same_built_in_case_is(folder, device):
    done = run(folder, {"built_in": {}} | benches("plain", "leaky"), device=device)
    assert done.value("plain", "loss") == pytest.approx(done.value("built_in", "loss"))
    own, usual = ({*done.cases[name]["metrics"]} - {"energy"} for name in ("plain", "built_in"))
    assert own == {name for name in usual if not name.startswith("matrix_")}
    assert not {"loss", "predict_time", "predict_host_peak"} & {*done.cases["leaky"]["metrics"]}
    for place in ["host", "device"][: 1 + (device == "cuda")]:
        assert done.value("leaky", f"{place}_leak") >= 7.9 * MIB
        assert done.value("leaky", f"{place}_peak") >= 7 * MIB
    assert (done.code, [*folder.rglob("__pycache__")]) == (0, [])


@pytest.mark.slow
def test_a_mistake_is_bad_input_with_its_line(folder):
    (folder / "broken.py").write_text("def train(inputs): pass\nimport no_such_package")
    (folder / "bare.py").write_text("import boostwatch\ndef train(_): pass\nboostwatch.run()")
    files = {name: {"workload": f"{name}.py:train"} for name in ("broken", "bare")}
    done = run(folder, benches("misspelt", "no_argument", "number", "other_objective") | files)
    for name, words in {
        "misspelt": "(mine.py:18)",
        "no_argument": "(calling no_argument(inputs) in mine.py)",
        "number": "Return a Booster",
        "other_objective": "trained with reg:squarederror",
        "broken": "'no_such_package' (broken.py:2)",
        "bare": '"__main__":` (bare.py:3)',
    }.items():
        assert words in done.cases[name]["cause"]
    assert {finding["exit_code"] for finding in done.document["findings"]} == {done.code} == {2}


@pytest.mark.slow
def test_faults_are_named(folder):
    done = run(folder, benches("doubting", "crashing", "hanging", "greedy"), timeout=2)
    found = [(case["outcome"], case["cause"]) for case in done.cases.values()]
    assert [outcome for outcome, _ in found] == ["wrong", "crash", "hang", "host_oom"]
    assert found[0][1] == "too few rounds (mine.py:21)"
    assert "mine.py:24" in found[2][1]
    assert done.code == 1


def test_identity_follows_the_code_and_not_the_folder(folder):
    ids = [planned_id(folder)]
    moved = shutil.move(folder, folder.with_name("moved"))
    (moved / "unused.py").write_text("")
    assert planned_id(moved) == ids[0]
    for name in ("mine.py", "parts/sizes.py", "parts/units.py"):
        with (moved / name).open("a") as file:
            file.write("\nraise SystemExit('plan must not run this')")
        ids.append(planned_id(moved))
    assert len(set(ids)) == 4


@pytest.mark.slow
def test_module_of_a_package_is_imported_and_identified_with_it(tmp_path):
    (package := tmp_path / "outer" / "inner").mkdir(parents=True)
    (package.parent / "__init__.py").write_text("")
    (package / "__init__.py").write_text("from .work import train")
    (package / "sizes.py").write_text("DEPTH = 2")
    (package / "work.py").write_text(
        "from outer.inner import sizes\nfrom .sizes import DEPTH\n"
        "def train(inputs): assert sizes.DEPTH == DEPTH == 3, 'too shallow'"
    )
    bench = {"a": {"workload": "outer/inner/work.py:train"}}
    first = run(tmp_path, bench).cases["a"]
    assert first["cause"] == "too shallow (outer/inner/work.py:3)"
    assert command(tmp_path, "repro").code == 0
    (package / "sizes.py").write_text("DEPTH = 3")
    second = run(tmp_path, bench).cases["a"]
    assert (second["outcome"], second["id"] != first["id"]) == ("ok", True)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"workload": "mine.py"}, "FILE.py:FUNCTION"),
        ({"workload": ""}, "FILE.py:FUNCTION"),
        ({"workload": "mien.py:plain"}, "No such file"),
        ({"workload": "mine.py:plian"}, "Did you mean `plain`"),
        ({"workload": "typo.py:plain"}, r"typo.py:2\)"),
        ({"workload": lambda inputs: None}, "top level"),
        ({"devices": 2}, "`devices` cannot be set"),
        ({"engine": "dask"}, "`engine` cannot be set"),
        ({"matrix": "external"}, "`matrix` cannot be set"),
        ({"checks": ["reuse"]}, "`checks` cannot be set"),
    ],
)
def test_what_cannot_work_is_refused(folder, monkeypatch, keys, words):
    monkeypatch.chdir(folder)
    (folder / "typo.py").write_text("\ndef plain(:")
    with pytest.raises(boostwatch.BadInputError, match=words):
        boostwatch.plan(SMALL | {"name": "a", "workload": "mine.py:plain"} | keys)


@pytest.mark.slow
def test_a_build_that_breaks_or_slows_a_workload_has_regressed(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    base = inject(folder.parent / "base", on_import="spare = 1")
    head = inject(folder.parent / "head", {None: "import time; time.sleep(0.1)"})
    suite = write_suite(folder, benches("plain", "newer"))
    done = boostwatch.compare(base, head, suite=suite, budget=40, reports=["r.html", "r.csv"])
    regressed = {
        (finding["case"].partition("[")[0], finding["metric"])
        for finding in done.findings
        if finding["verdict"] == "regressed"
    }
    assert regressed >= {("plain", "train_time"), ("newer", "outcome")}
    scripts = boostwatch.repro(metrics=["train_time", "outcome"]).document["scripts"]
    assert [script["shown"] for script in scripts] == [True, True]
    (folder / "parts" / "units.py").unlink()
    assert boostwatch.repro(metrics="outcome").exit_code == boostwatch.Exit.NOT_MEASURED


@pytest.mark.slow
def test_history_blames_the_user_while_the_build_is_the_same(folder):
    (folder / "reading.py").write_text("def train(inputs): open('needed')")
    (folder / "needed").touch()
    suite = {"a": {"workload": "reading.py:train"}}
    assert run(folder, suite).code == 0
    assert boostwatch.publish(results=folder / "results", html=folder / "html").exit_code == 0
    (folder / "needed").unlink()
    assert run(folder, suite).code == 2
