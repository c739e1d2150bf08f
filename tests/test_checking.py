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
if rounds == 4 or 'SPOILT' in os.environ:
    os.environ['SPOILT'] = '1'
    raise ValueError('cudaErrorIllegalAddress')
"""


def check(tmp_path, fault, benches):
    log = tmp_path / "log"
    build = inject(tmp_path / "build", {None: NOTE.format(log=str(log)) + fault})
    suite = write_suite(tmp_path, benches, samples=0, threads=1)
    done = boostwatch(tmp_path, "run", suite, "--xgboost", build, "--json")
    outcomes = [(case["name"], case["outcome"]) for case in done.document["cases"]]
    return outcomes, len(set(log.read_text().split())), done


def test_an_error_that_many_cases_raise_is_confirmed_once(tmp_path):
    seeds = {"seed": list(range(10))}
    benches = {"before": seeds, "fails": seeds | {"rounds": 4}, "after": seeds}
    fault = "assert rounds != 4, f'no use for {rows} rows'"
    outcomes, workers, done = check(tmp_path, fault, benches)
    assert set(outcomes) == {("before", "ok"), ("fails", "error"), ("after", "ok")}
    assert "fresh process" not in done.stdout
    assert workers <= 2


def test_an_error_of_cuda_s_reaches_no_later_case(tmp_path):
    benches = {"fails": {"seed": [0, 1], "rounds": 4}, "after": {"seed": list(range(20))}}
    outcomes, _, _ = check(tmp_path, POISON, benches)
    assert set(outcomes) == {("fails", "error"), ("after", "ok")}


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
