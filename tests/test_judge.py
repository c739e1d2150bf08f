"""The verdicts, on made-up samples whose truth is known."""

import math
import random
import zlib
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from msgspec import structs
from scipy.stats import mstats

from boostwatch.allowance import Allowance
from boostwatch.errors import Exit
from boostwatch.judge import history
from boostwatch.judge.intervals import trimmed_interval
from boostwatch.judge.ledger import Ledger
from boostwatch.judge.outcomes import judge_bout_outcome, judge_outcome
from boostwatch.judge.scaling import with_efficiency
from boostwatch.judge.summary import Summary
from boostwatch.matches import Match
from boostwatch.spec.cases import Case
from boostwatch.spec.causes import gist_of
from boostwatch.spec.findings import OUTCOME, Bout, Finding, Judgement
from boostwatch.spec.known import KnownFailure
from boostwatch.spec.metrics import RULES
from boostwatch.spec.records import Build, Metric, Problem, Record, Run
from test_suite import LAPTOP, SERVER, plan

MIB = 2**20


@pytest.fixture
def planned(tmp_path):
    return plan(tmp_path)[0]


def play(planned, draw, cases=1, most=256):
    """`draw` gives the base's and the head's samples of one bout, by metric."""
    match = Match.of(planned)
    while not match.is_settled and len(match.bouts) < most:
        sides = ({name: Metric.of(values) for name, values in side.items()} for side in draw())
        match.add(Bout(*(Record(planned.case, metrics=side) for side in sides)), cases)
    match.look(cases, match.evidence)
    return match


def test_a_leak_that_a_neighbour_hides_is_not_passed(tmp_path):
    planned = plan(tmp_path, SERVER, device="cuda")[0]
    metrics = {"loss": Metric.of([0.5]), "device_leak": Metric.of([0])}
    alone, crowded = (Record(planned.case, 1, metrics, None, why) for why in [(), ("shared",)])
    stays, leaves = Match.of(planned), Match.of(planned)
    for match, records in [(stays, [crowded] * 99), (leaves, [crowded] * 5 + [alone] * 99)]:
        while not match.is_settled:
            match.add(Bout(alone, records[len(match.bouts)]), 1)
    assert [(f.metric, f.exit_code) for f in stays.findings if f.exit_code] == [("device_leak", 3)]
    assert [f.verdict for f in leaves.findings] == ["unchanged"] * 2


def times(rng, ratio, noise=0.02, level=0.1):
    """Passes and processes are both noisy, the machine drifts, and now and then a pass stalls."""

    def side(factor):
        factor *= math.exp(rng.gauss(0, noise / 2))
        stalls = (rng.choice([1] * 19 + [3]) for _ in range(3))
        return {"train_time": [factor * math.exp(rng.gauss(0, noise)) * stall for stall in stalls]}

    def draw():
        drift = level * rng.uniform(1, 1.5)
        return side(drift), side(drift * ratio)

    return draw


@pytest.mark.parametrize(
    ("ratios", "limits", "end"),
    [
        ([1.0] * 8, {}, 120),
        ([1.02] * 8, {}, 120),
        ([1.05] * 8, {}, 420),
        ([1.02] * 8 + [1.3] * 2, {}, 420),  # since the last look
        ([1.05] * 8, {"budget": 60}, 60),
        ([1.05] * 8, {"deadline": 400}, 200),  # later comparisons need time too
        ([1.05] * 8, {"deadline": 100}, 100),
    ],
)
def test_only_a_likely_slowdown_outlasts_the_default_budget(planned, ratios, limits, end):
    match = Match.of(planned)
    for number, ratio in enumerate(ratios):
        seconds = 0.1, 0.1 * ratio * (1.1 if number % 2 else 0.9)
        match.add(
            Bout(*(Record(planned.case, 1, {"train_time": Metric.of([s])}) for s in seconds)), 1
        )
    assert match.verdicts["train_time"].verdict == "inconclusive"
    assert Allowance(0, **limits).left_for(match, [match], 0) == end


@pytest.mark.parametrize(
    ("device", "untimed", "first_round", "bouts", "end"),
    [
        ("cuda", 300, 60, 4, 480),
        ("cuda", 100, 60, 6, 460),
        ("cuda", 0, 200, 6, 1200),
        ("cpu", 300, 60, 6, 660),
    ],
)
def test_untimed_cases_keep_a_gpu_past_8_minutes_for_no_small_doubt(
    tmp_path, device, untimed, first_round, bouts, end
):
    [planned] = plan(tmp_path, SERVER, device=device)
    record = Record(planned.case, 1, {})
    match = Match(planned, {}, [Bout(record, record)] * bouts, seconds=first_round)
    now = untimed + first_round
    assert now + Allowance(0).left_for(match, [match], now) == end


@pytest.mark.parametrize("metric", ["train_time", "loss"])
@pytest.mark.parametrize(
    ("ratio", "noise", "bouts", "end", "patience"),
    [
        (1, 0.05, 6, 480, 0.375),
        (1.04, 0.05, 6, 480, 0.375),
        (1.1, 0.05, 6, 570, 1),
        (1, 0.3, 6, 660, 0.375),
        (1, 0.001, 3, 660, 0.375),
    ],
)
def test_a_likely_regression_or_a_wide_doubt_keeps_a_gpu_longer(
    tmp_path, metric, ratio, noise, bouts, end, patience
):
    [planned] = plan(tmp_path, SERVER, device="cuda")
    match = Match(planned, planned.rules, seconds=60)
    for scatter in ((1 - noise, 1 + noise) * bouts)[:bouts]:
        values = 0.1, 0.1 * ratio * scatter
        match.add(Bout(*(Record(planned.case, 1, {metric: Metric.of([v])}) for v in values)), 900)
    assert not match.is_settled
    assert bouts < 4 or match.verdicts[metric].verdict == "inconclusive"
    allowance = Allowance(0, spent_in_lanes=300)
    assert 360 + allowance.left_for(match, [match], 360) == end
    assert allowance.patience_for(match) == (patience if metric == "train_time" else 0.375)
    if end == 570:  # the overtime is not lost where the first bouts end late
        assert Allowance(0).left_for(match, [match], 540) == 90


def test_a_spared_bout_is_recalled_only_where_base_may_be_spared(planned):
    bout = Bout.sparing_base(Record(planned.case), pytest.fail)
    assert Match.of(structs.replace(planned, spares_base=True)).can_continue_with(bout)
    assert not Match.of(planned).can_continue_with(bout)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (("error", "3 rows", "train"), ("error", "4 rows", "train"), "unchanged"),
        (("crash", "SIGSEGV", "train"), ("crash", "SIGABRT", "train"), "unchanged"),
        (("error", "no rows", "train"), ("error", "no labels", "train"), "regressed"),
        (("crash", "SIGSEGV", "predict"), ("crash", "SIGSEGV", "matrix"), "regressed"),
        (("error", "ValueError: no rows", "train"), ("hang", "no answer", "train"), "regressed"),
    ],
)
def test_an_old_failure_does_not_hide_a_new_one(planned, before, after, verdict):
    records = (
        Record(planned.case, problem=Problem(outcome, "xgboost", cause, phase))
        for outcome, cause, phase in (before, after)
    )
    finding = judge_bout_outcome(Bout(*records), [], "9.0", "8.0")
    assert (finding.verdict, finding.exit_code) == (verdict, Exit.FAILED)
    assert (f"(on 8.0, {before[0]} in" in finding.reason) == (verdict == "regressed")


def verdicts(planned, ratio, runs, cases=10, **options):
    rng = random.Random(0)
    matches = [play(planned, times(rng, ratio, **options), cases) for _ in range(runs)]
    return [match.verdicts["train_time"].verdict for match in matches]


def test_interval_agrees_with_scipy():
    rng = random.Random(0)
    values = [rng.gauss(0, 1) for _ in range(200)]
    interval = trimmed_interval(values)
    limits = (39.01 / 200,) * 2
    assert interval.estimate == pytest.approx(mstats.trimmed_mean(values, limits))
    assert interval.error == pytest.approx(mstats.trimmed_stde(values, limits), rel=0.01)


def test_slowdown_of_5_percent_is_caught(planned):
    assert verdicts(planned, 1.05, 100).count("regressed") >= 95


@pytest.mark.parametrize("noise", [0.005, 0.02, 0.08])
def test_equal_builds_raise_no_alarm(planned, noise):
    assert "regressed" not in verdicts(planned, 1, 200, noise=noise)


def test_stopping_early_keeps_false_alarms_under_1_percent_even_at_the_threshold(planned):
    assert verdicts(planned, 1.015, 500, cases=1).count("regressed") <= 5


def test_clear_cases_take_few_bouts(planned):
    rng = random.Random(0)
    for ratio, verdict in [(2, "regressed"), (0.5, "improved"), (1, "unchanged")]:
        matches = [play(planned, times(rng, ratio, noise=0.005)) for _ in range(20)]
        quick = [match.verdicts["train_time"] for match in matches if len(match.bouts) <= 6]
        assert len(quick) >= 16
        for finding in quick:
            assert finding.verdict == verdict
            assert finding.interval[0] < ratio < finding.interval[1]


def test_too_little_evidence_is_inconclusive_and_says_what_is_possible(planned):
    rng = random.Random(0)
    close = play(planned, times(rng, 1, noise=0.1), most=11).verdicts["train_time"]
    assert (close.verdict, close.exit_code) == ("inconclusive", Exit.PASSED)
    assert f"could not rule out a slowdown of {close.interval[1] - 1:+.1%}" in close.reason
    for draw, most in [(times(rng, 1, noise=1), 8), (times(rng, 1), 2)]:
        hopeless = play(planned, draw, most=most).verdicts["train_time"]
        assert (hopeless.verdict, hopeless.exit_code) == ("inconclusive", Exit.NOT_MEASURED)


def test_gain_too_small_to_prove_is_not_chased(planned):
    match = play(planned, times(random.Random(0), 0.85, level=0.001))
    assert (match.verdicts["train_time"].verdict, len(match.bouts) <= 8) == ("unchanged", True)


def test_only_doubtful_phases_are_timed_again(planned):
    rng = random.Random(0)

    def draw():
        return [{"train_time": [0.1], "predict_time": [rng.uniform(0.1, 0.2)]} for _ in "ab"]

    assert play(planned, draw, most=1).timings == [None, "predict"]
    assert play(planned, draw, most=4).timings == ["predict"]


def test_microseconds_do_not_count(planned):
    assert set(verdicts(planned, 2, 5, level=0.00005)) == {"unchanged"}


@pytest.mark.parametrize("written", ["40%", 0.4])
def test_threshold_is_set_for_a_case_and_a_metric(tmp_path, written):
    (planned,) = plan(tmp_path, thresholds={"time": "1%", "train_time": written})
    assert planned.rules["matrix_time"].threshold == 0.01
    assert set(verdicts(planned, 1.3, 5)) == {"unchanged"}
    assert set(verdicts(planned, 1.7, 5)) == {"regressed"}


@pytest.mark.parametrize(
    ("shift", "own_noise", "verdict"), [(1, 0.01, "unchanged"), (1.02, 0.002, "regressed")]
)
def test_loss_is_judged_against_its_spread_over_seeds(planned, shift, own_noise, verdict):
    rng = random.Random(0)

    def draw():
        of_data = rng.uniform(0.28, 0.32)
        return [{"loss": [of_data * f * rng.gauss(1, own_noise)]} for f in (1, shift)]

    assert {play(planned, draw).verdicts["loss"].verdict for _ in range(20)} == {verdict}


@pytest.mark.parametrize(("extra", "verdict"), [(2, "unchanged"), (10, "regressed")])
def test_phase_s_peak_is_judged_as_a_share_of_the_whole(planned, extra, verdict):
    def draw():
        return [{"host_peak": [100 * MIB], "train_host_peak": [(5 + x) * MIB]} for x in (0, extra)]

    found = play(planned, draw).verdicts
    assert (found["host_peak"].verdict, found["train_host_peak"].verdict) == ("unchanged", verdict)


def baseline_night(levels):
    rng, nights = random.Random(0), np.arange(len(levels))
    values = np.array([level * rng.gauss(1, 0.01) for level in levels])
    series = history.Series(values, nights, nights, is_here=nights >= 0)
    baseline = history.find_baseline(series, RULES["cpu"]["train_time"])
    return baseline.run, round(baseline.level, 1)


def test_baseline_stays_before_a_step_or_a_creep_and_follows_an_improvement():
    assert baseline_night([1] * 30) == (0, 1)
    assert baseline_night([1] * 10 + [1.3] * 100) == (0, 1)
    assert baseline_night([1.005**night for night in range(100)]) == (0, 1)
    assert baseline_night([1] * 10 + [0.5] * 10 + [0.8] * 10) == (10, 0.5)
    assert baseline_night([1, 0.5]) == (1, 0.5)


def test_search_is_skipped_only_where_it_finds_no_change():
    import ruptures

    rng, skipped, flat = np.random.default_rng(0), 0, 0
    for _ in range(600):
        levels = rng.normal(0, rng.uniform(0, 0.3), rng.choice([2, 3, 4, 5, 16, 17, 100, 365]))
        start, length = rng.integers(len(levels)), rng.choice([1, 2, 3, 8, 40, 200])
        levels[start : start + length] += rng.uniform(-3, 3) / length**0.5
        edges = ruptures.KernelCPD(kernel="linear", min_size=1).fit(levels).predict(pen=2)
        flat += len(edges) == 1
        if history._is_flat(levels, 2):
            assert len(edges) == 1
            skipped += 1
    assert flat / 3 < skipped < flat < 600


def tangled_history(rng, cases):
    """Builds come back, hosts and suites take turns, and cases step, fail and are accepted."""
    first, runs, judgements = datetime(2027, 1, 1, tzinfo=UTC), [], []
    levels = dict.fromkeys(("train_time", "host_peak", "loss"), 2**20)
    for night in range(rng.choice([1, 3, 10, 40])):
        build = Build("3", str(max(night - rng.choice([0, 0, 1, 1, 2, 7]), 0)), "", {}, "13")
        machine = structs.replace(LAPTOP, host=rng.choice(["host", "host", "another"]))
        started = first + timedelta(night - rng.choice([0, 0, 0, 1, 2]))
        run = Run(str(night), started, "", rng.choice("aaab"), (), (), build, machine)
        levels = {k: level * rng.choice([1] * 8 + [0.7, 1.3]) for k, level in levels.items()}
        records = []
        for case in rng.sample(cases, rng.randrange(len(cases) + 1)):
            names = rng.sample([*levels], rng.choice([0, 2, 3, 3]))
            metrics = {name: Metric.of([levels[name] * rng.uniform(0.98, 1.02)]) for name in names}
            problem = None if metrics else Problem("crash", "xgboost", "")
            records.append(Record(case, 1, metrics, problem, rng.choice([(), (), ("shared",)])))
        runs.append((run, records))
        for reason in rng.sample([None, None, "wanted"], rng.randrange(3)):
            past, held = rng.choice(runs[-2:])[0], rng.choice(runs)[0].id
            key, code = (
                (rng.choice(cases).id, rng.choice([*levels, OUTCOME])),
                rng.choice([0, 1, 1]),
            )
            finding = Finding(*key, "regressed", "", Exit(code), outcome="crash", baseline=held)
            finding = structs.replace(finding, gist="crash: ")
            header = Judgement(started, past.id, past.started, past.suite, machine, reason)
            judgements.append((header, [finding]))
    return runs, judgements


def answers(ledger, run, cases):
    for case in cases:
        for metric in ("train_time", "host_peak", "loss"):
            found = ledger.baseline(case, metric, RULES["cuda"][metric], "host")
            yield found and (found.run.id, found.level, found.is_same_host)
        passed = ledger.passed_on(case.id)
        yield passed and passed.id
        yield ledger.excuse(Record(case, problem=Problem("crash", "xgboost", "")))
    without_cuda = structs.replace(run, build=structs.replace(run.build, cuda=None))
    for present in ([], cases[:1], cases[2:3]):
        yield [(case.label, past.id) for case, past in ledger.vanished(without_cuda, present)]


def related_cases(folder):
    """One on either device, another, and the first under a new name."""
    cases = [p.case for p in plan(folder, SERVER, device=["cuda", "cpu"], seed=[0, 1])]
    return [Case.of(name, {}, cases[n].work) for name, n in zip("abac", [0, 1, 2, 0], strict=True)]


def test_history_keeps_its_meaning(tmp_path):
    """The checksum may change only with the rules of docs/gate.md, and never for speed."""
    rng, cases, found = random.Random(0), related_cases(tmp_path), []
    for _ in range(100):
        runs, judgements = tangled_history(rng, cases)
        ledger = Ledger([(run, Summary.of(records)) for run, records in runs], judgements)
        found += answers(ledger, runs[-1][0], cases)
    assert zlib.crc32(repr(found).encode()) == 2555267140


def test_known_failure_excuses_only_its_own_cause(planned):
    known = [KnownFailure("a", ">=1", "a link", cause="empty")]
    records = (Record(planned.case, problem=Problem("error", "xgboost", c)) for c in ("empty", "?"))
    assert [judge_outcome(record, known, "3.5.0", None).exit_code for record in records] == [0, 1]


def test_efficiency_is_against_the_case_with_as_many_threads(tmp_path):
    cases = plan(tmp_path, engine="dask", matrix="external", devices=[1, 2], threads=[1, 2])
    records = [
        Record(p.case, metrics={"matrix_time": Metric.of([0]), "train_time": Metric.of([seconds])})
        for p, seconds in zip(cases, [8, 6, 5, 4], strict=True)
    ]
    shares = [with_efficiency(r, records).metrics["strong_efficiency"].value for r in records[2:]]
    assert shares == [8 / 5 / 2, 6 / 4 / 2]


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("race lost", "race lost (ok in a fresh process: the fault is rare)", True),
        ("no column `a`.", "no column `b`. (ok in a fresh process: the fault is rare)", True),
        ("a second run needed 704 MiB of it", "a second run needed 1.08 GiB of it", True),
        ("Free memory: 512B, and more", "Free memory: 1.5GB, and more", True),
        ("needed 704 MiB of host memory", "needed 704 MiB of device memory", False),
        ("2 Bins", "2 Kins", False),
    ],
)
def test_a_gist_leaves_out_what_differs_between_sightings(one, other, is_same):
    assert (gist_of(one) == gist_of(other)) == is_same
