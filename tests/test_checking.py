"""Many untimed cases: which of them get a fresh worker, and which run on BASE."""

import pytest

import boostwatch as api
from boostwatch import allowance
from boostwatch.commands import compare
from boostwatch.supervisor import lanes
from driving import boostwatch, write_suite
from injection import inject
from test_suite import SERVER, plan

NOTE = "import os; open({log!r}, 'a').write(f'{{os.getpid()}} ')\n"
POISON = """
if 'SPOILT' in os.environ:
    {harm}
if rounds == 4:
    os.environ['SPOILT'] = '1'
    raise ValueError('stuck')
"""


def check(tmp_path, fault, benches):
    log = tmp_path / "log"
    build = inject(tmp_path / "build", {None: NOTE.format(log=str(log)) + fault})
    suite = write_suite(tmp_path, benches, samples=0, threads=1)
    done = boostwatch(tmp_path, "run", suite, "--xgboost", build, "--json")
    outcomes = {(case["name"], case["outcome"]) for case in done.document["cases"]}
    return outcomes, len(set(log.read_text().split()))


def test_an_error_costs_one_fresh_worker(tmp_path):
    benches = {f"{n}": {"seed": n, "rounds": 4 if n % 5 == 2 else 3} for n in range(20)}
    outcomes, workers = check(tmp_path, "assert rounds != 4", benches)
    assert outcomes == {
        (name, "error" if keys["rounds"] == 4 else "ok") for name, keys in benches.items()
    }
    assert workers == 5


@pytest.mark.parametrize(
    "harm", ["raise ValueError('stuck')", "os.abort()", "booster = booster[:1]"]
)
def test_what_an_error_leaves_behind_fails_no_other_case(tmp_path, harm):
    benches = {"fails": {"seed": [0, 1], "rounds": 4}, "after": {"seed": list(range(20))}}
    outcomes, _ = check(tmp_path, POISON.format(harm=harm), benches)
    assert outcomes == {("fails", "error"), ("after", "ok")}


def test_base_is_spared_only_many_gpu_cases_without_metrics(tmp_path):
    def spared(count, **keys):
        cases = plan(
            tmp_path, SERVER, **{"device": "cuda", "samples": 0, "seed": [*range(count)]} | keys
        )
        return len(allowance.spared_among(cases))

    assert (spared(200), spared(201)) == (0, 201)
    for keys in [{"device": "cpu"}, {"samples": 2}, {"thresholds": {"loss": "1%"}}]:
        assert spared(201, **keys) == 0


@pytest.mark.parametrize("passing", [2, 20], ids=["in turns", "in a lane"])
def test_a_spared_base_runs_what_head_fails(tmp_path, monkeypatch, passing):
    # CPU cases take the way of a GPU's.
    monkeypatch.setattr(compare, "spared_among", lambda cases: {p.case.id for p in cases})
    monkeypatch.setattr(lanes, "_parted", lambda cases, *_: (list(cases), []))
    base = inject(tmp_path / "base", {None: "assert rounds not in (3, 5)"})
    head = inject(tmp_path / "head", {None: "assert rounds not in (4, 5)"})
    benches = {"passes": {"seed": [*range(passing)]}, "new": {"rounds": 4}, "old": {"rounds": 5}}
    options = {"suite": write_suite(tmp_path, benches, samples=0), "results": tmp_path / "results"}
    done = api.compare(base, head, **options)
    assert {(c["name"], c["outcome"]) for c in done.document["cases"] if c["side"] == "base"} == {
        ("passes", "skipped"),
        ("new", "ok"),
        ("old", "error"),
    }
    verdicts = {f["case"].partition("[")[0]: f["verdict"] for f in done.document["findings"]}
    assert verdicts == {"new": "regressed", "old": "unchanged"}
    assert api.compare(base, head, only="passes", **options).exit_code == 0
    if passing == 2:
        (base / "xgboost" / "__init__.py").write_text("raise ImportError('broken')")
        assert api.compare(base, head, only="passes", **options).exit_code == 3
