"""Many untimed cases: which get a fresh worker, which run on BASE, and which get a row."""

import pytest
from rich.console import Console

import boostwatch as api
from boostwatch import allowance
from boostwatch.commands import compare
from boostwatch.comparing import count_judged
from boostwatch.matches import Match
from boostwatch.reporting.verdicts import print_comparison
from boostwatch.spec.findings import Bout
from boostwatch.spec.records import Metric, Record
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
    "harm", ["raise ValueError('stuck')", "os.abort()", "booster = proceed(1)"]
)
def test_what_an_error_leaves_behind_fails_no_other_case(tmp_path, harm):
    benches = {"fails": {"seed": [0, 1], "rounds": 4}, "after": {"seed": list(range(20))}}
    outcomes, _ = check(tmp_path, POISON.format(harm=harm), benches)
    assert outcomes == {("fails", "error"), ("after", "ok")}


def test_a_wrong_answer_that_needs_an_earlier_case_says_so(tmp_path):
    fault = POISON.format(harm="if rounds == 5: booster = proceed(1)")
    build = inject(tmp_path / "build", {None: "import os" + fault})
    benches = {f"c{n}": {"seed": n, "rounds": {1: 4, 3: 5}.get(n, 3)} for n in range(21)}
    suite = write_suite(tmp_path, benches, samples=0, threads=1)
    later = boostwatch(tmp_path, "run", suite, "--xgboost", build, "--json").cases["c3"]
    assert (later["outcome"], "ok in a fresh process" in later["cause"]) == ("wrong", True)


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
@pytest.mark.slow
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


def test_only_cases_with_metrics_share_the_false_alarm_rate(tmp_path):
    checks = plan(tmp_path, samples=0, seed=[0, 1, 2])
    losses = plan(tmp_path, samples=0, thresholds={"loss": "1%"})
    assert count_judged([*checks, *losses, *plan(tmp_path)]) == 2


@pytest.mark.parametrize(("count", "rows"), [(20, 20), (21, 0)])
def test_many_untimed_cases_stay_out_of_the_table(tmp_path, count, rows):
    cases = plan(tmp_path, samples=0, seed=[*range(count)], thresholds={"loss": "1%"})
    matches, console = [*map(Match.of, cases)], Console(record=True)
    for match in matches * 4:
        record = Record(match.planned.case, 1, {"loss": Metric.of([0.5])})
        match.add(Bout(record, record), count)
    print_comparison(console, matches)
    text = console.export_text()
    assert (text.count("seed="), "21 untimed cases" in text) == (rows, not rows)
