"""Reports, mostly of made-up results."""

import contextlib
import csv
import io
import json
import secrets
import shlex
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from msgspec import structs
from typer.testing import CliRunner

from boostwatch.cli import app
from boostwatch.commands.shared import Frame
from boostwatch.errors import Exit
from boostwatch.reporting import pages
from boostwatch.reporting.archive import Archive
from boostwatch.reporting.files import FORMATS
from boostwatch.reporting.gathering import report_of_comparison
from boostwatch.reporting.model import Item
from boostwatch.spec.cases import Case, Work
from boostwatch.spec.datasets import Dataset
from boostwatch.spec.findings import Bout, Finding, Judgement
from boostwatch.spec.patterns import select
from boostwatch.spec.records import Build, Machine, Metric, Problem, Record, Run, Timeline
from boostwatch.store import Store
from browser import browsing, needs_chromium
from driving import MIB, boostwatch, finish, start, wait_for_a_result, write_suite

NAMES = ["<script>alert(1)</script>", "=1+1", "a|b", "$\\frac$ @all `x` [a](http://b.c) 漢"]
MACHINE = Machine("box", "Linux", "Some CPU", 8, 2**34)
DATASET = Dataset("binary", "f", "binary", 2, 1000, 10)
WORK = Work(DATASET, 1000, 10, 100, "cuda", "cupy", "quantile", 5, {}, 0, None, 1, "local", 1)
FIRST_NIGHT = datetime(2026, 1, 1, 23, tzinfo=UTC)
CRASH = Problem("crash", "xgboost", "SIGSEGV \x1b[31m\x00\ufffe", "train", "a\x07\n]]> </pre>")


def build(version, spec=None):
    return Build(version, f"hash of {version}", "3.12", {}, spec=spec or version)


def record(name, problem=None, has_timelines=False, **axes):
    work = structs.replace(WORK, **axes)
    case = Case.of(name, {key: str(value) for key, value in axes.items()}, work)
    size = work.rows / work.devices**0.8
    values = {"matrix_time": size / 4e6, "train_time": size / 1e6, "loss": 0.5}
    values |= {"host_peak": 20 * MIB, "device_peak": 100 * size}
    phases = [("data", 0, 0.2), ("matrix", 0.2, 0.3), ("train", 0.3, 0.6)]
    timelines = tuple(
        Timeline(
            rank, 0.1, {"host": [0, 9, 9, 9, 9, 9], "device": [0, 50, 90, 70 + rank, 70, 9]}, phases
        )
        for rank in range(work.devices * has_timelines)
    )
    metrics = {} if problem else {key: Metric.of([value]) for key, value in values.items()}
    return Record(case, 1.5, metrics, problem, timelines=timelines)


def slower(measured, ratio=2.4, **fields):
    interval = ratio - 0.1, ratio + 0.1
    return Finding(
        measured.case.id,
        "train_time",
        "regressed",
        "1 s to more",
        Exit.FAILED,
        ratio,
        interval,
        **fields,
    )


def ended(measured, code=Exit.FAILED, verdict="regressed"):
    reason = measured.problem.cause
    return Finding(measured.case.id, "outcome", verdict, reason, code, outcome=measured.outcome)


def keep(store, records, findings=(), hours=0, of=None, left=(), cut=(), **fields):
    """Stores a run. `left` and `cut` are the records that it did not get to."""
    planned = tuple(r.case.id for r in [*records, *left, *cut])
    started = FIRST_NIGHT + timedelta(hours=hours)
    run = Run(
        secrets.token_hex(8), started, "0.1", "my", (), planned, of or build("3.3.0"), MACHINE
    )
    run = structs.replace(run, suite_argument="my suites/my.toml", **fields)
    with contextlib.closing(store.create(run)) as journal:
        journal.add(*records)
    if cut:
        store.create(structs.replace(run, cut=tuple(r.case.id for r in cut))).close()
    if findings:
        judge(store, run, findings)
    return run


def judge(store, run, findings, minutes=1, accepted_because=None):
    started = run.started + timedelta(minutes=minutes)
    header = Judgement(started, run.id, run.started, run.suite, MACHINE, accepted_because)
    with contextlib.closing(store.create(header)) as journal:
        journal.add(*findings)


def latest(store):
    archive = Archive(store)
    return archive.report(archive.nights[0], archive.records(archive.nights[:1])[0])


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def junit_results(text):
    cases = ElementTree.fromstring(text).iter("testcase")
    return {c.get("name"): "".join(r.tag for r in c if r.tag != "system-out") for c in cases}


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "results", pytest.fail)


@pytest.fixture
def hostile(store):
    """A red run whose every text is out to be taken for markup."""
    records = [record(name) for name in NAMES]
    records += [record("tall", rows=1000), record("tall", has_timelines=True, rows=10**6)]
    records += [record("strong", devices=1), record("strong", has_timelines=True, devices=2)]
    crashed = record("broken", CRASH)
    good = keep(store, records, hours=-24, of=build("3.2.0"))
    findings = [slower(r, 2 + n, baseline=good.id) for n, r in enumerate(records[: len(NAMES)])]
    findings[-1] = structs.replace(findings[-1], first_bad="<b>3.3.0", reason=NAMES[0])
    head = build("3.3.0", NAMES[0] + "$x^$")
    keep(store, [*records, crashed], [*findings, ended(crashed)], of=head, cut=[record("late")])
    return latest(store)


@needs_chromium
def test_the_pages_show_findings_and_pictures_and_keep_text_as_text(store, hostile, tmp_path):
    pages.write_pages(store, tmp_path / "reports")
    with browsing() as (page, problems):
        page.goto((tmp_path / "reports" / "index.html").as_uri())
        assert page.locator("td.verdict").all_inner_texts() == ["Failed", "Passed"]
        assert page.get_by_text("Dashboard").get_attribute("href") == "../index.html"
        page.get_by_text("Failed").click()
        assert page.inner_text("h1") == "Failed"
        assert page.locator("article p:first-child b").all_inner_texts() == ["broken", *NAMES[::-1]]
        worst = page.locator("article").nth(1).inner_text()
        assert "x5 (interval x4.9 to x5.1)" in worst
        assert "First bad: <b>3.3.0" in worst
        assert page.inner_text("#cut li") == "late"
        for key, words in [
            ("outcomes", [*NAMES[:3], "$\\frac$", "2 GPUs", "1,000,000 rows", "crash"]),
            ("sizes", ["train_time", "device_peak", "1M"]),
            ("scaling", ["ideal", "strong_efficiency"]),
            ("memory", ["GPU 0", "GPU 1", "matrix", "train", "<script>"]),
        ]:
            assert page.locator(f"#{key} svg").first.bounding_box()["height"] > 100
            drawn = " ".join(page.locator(f"#{key} svg text").all_text_contents())
            assert [word for word in words if word not in drawn] == []
        assert page.locator("script").count() == 0
    assert problems == []


def test_a_picture_without_data_is_left_out(store):
    keep(store, [record("alone")])
    assert FORMATS[".html"](latest(store)).count("<svg") == 1


def test_markdown_keeps_text_as_text(hostile):
    tokens = MarkdownIt("commonmark").enable("table").parse(FORMATS[".md"](hostile))
    inline = [child for token in tokens for child in token.children or []]
    assert not {"html_inline", "link_open"} & {child.type for child in inline}
    assert not any("@" in child.content for child in inline if child.type == "text")
    spans = [child.content for child in inline if child.type == "code_inline"]
    assert [spans.count(name) for name in NAMES[1:]] == [2, 2, 2]  # a finding, and a row
    assert {NAMES[0], "late", "<b>3.3.0", hostile.news[0].command} <= set(spans)


def test_csv_has_a_row_for_each_case_and_metric_and_no_formula(hostile):
    rows = {(row["case"], row["metric"]): row for row in csv_rows(FORMATS[".csv"](hostile))}
    assert len(rows) == 8 * 5 + 2
    assert not any(cell.startswith(tuple("=+-@")) for row in rows.values() for cell in row.values())
    found = rows["'=1+1", "train_time"]
    assert [found[key] for key in ("value", "ratio", "low", "high")] == [
        "0.001",
        "3.0",
        "2.9",
        "3.1",
    ]
    assert {(NAMES[0], "loss"), ("a|b", "loss")} <= rows.keys()
    assert [rows[case, "outcome"]["outcome"] for case in ("broken", "late")] == ["crash", "cut"]


def test_junit_is_valid_despite_control_characters(hostile):
    text = FORMATS[".xml"](hostile)
    failed = [name for name, result in junit_results(text).items() if result == "failure"]
    assert failed == [*NAMES, "broken"]
    counts = ElementTree.fromstring(text).find("testsuite").attrib
    assert [counts[key] for key in ("tests", "failures", "errors", "skipped")] == [
        "10",
        "5",
        "0",
        "1",
    ]


@pytest.mark.parametrize(
    ("problem", "code", "result"),
    [
        (CRASH, Exit.FAILED, "failure"),
        (CRASH, Exit.PASSED, "skipped"),
        (Problem("error", "suite", "no such parameter"), Exit.BAD_INPUT, "error"),
        (Problem.skip("machine", "no GPU"), Exit.NOT_MEASURED, "error"),
        (Problem.skip("nobody", "too large"), None, "skipped"),
    ],
)
def test_junit_agrees_with_the_exit_code(store, problem, code, result):
    odd = record("odd", problem)
    findings = [] if code is None else [ended(odd, code)]
    keep(store, [record("fine"), odd], findings, cut=[record("late")])
    report = latest(store)
    assert report.code == (code or Exit.PASSED)
    assert junit_results(FORMATS[".xml"](report)) == {"fine": "", "odd": result, "late": "skipped"}


def test_a_run_that_measured_nothing_is_red_in_junit(store):
    keep(store, [record("huge", Problem.skip("nobody", "too large"))])
    report = latest(store)
    assert report.code == Exit.NOT_MEASURED
    assert "error" in junit_results(FORMATS[".xml"](report)).values()


def test_500_cases_fit_a_comment_and_a_page(store):
    records = [record(f"{'漢' * 60}{n // 5}", rows=1000 * (n + 1)) for n in range(500)]
    keep(store, records[:400], [slower(r) for r in records[:400]], cut=records[400:])
    markdown, page = (FORMATS[suffix](latest(store)) for suffix in (".md", ".html"))
    assert len(markdown.encode()) < 65_536
    assert f"Left out: {400 - markdown.count('Rerun: ')} findings" in markdown
    assert markdown.count("Left out") == 3
    assert page.count("<svg") == 5
    assert "Left out: 76 pictures" in page


def test_a_finding_s_command_compares_with_its_baseline(hostile):
    words = shlex.split(hostile.news[1].command)
    assert words[:4] == ["boostwatch", "compare", "3.2.0", hostile.builds[0].spec]
    assert words[4:] == ["--suite", "my suites/my.toml", "--only", NAMES[-1]]


def test_a_command_runs_against_the_history_if_the_baseline_has_no_other_name(store):
    small = record("tall", rows=5)
    small = structs.replace(small, case=Case.of("tall", {"rows": "9", "scaled": "1/1.8"}, WORK))
    good = keep(store, [small], of=build("3.2.0", "installed"))
    gone = Finding("gone[@12]", "outcome", "regressed", "vanished", Exit.FAILED)
    keep(store, [small], [gone, slower(small, baseline=good.id)], 24, build("3.3.0", "installed"))
    whole, alone = (shlex.split(item.command) for item in latest(store).news)
    assert whole[1:] == [
        "run",
        "my suites/my.toml",
        "--xgboost",
        "installed",
        "--results",
        str(store.folder),
    ]
    assert select(["tall[rows=9]", "tall[rows=90]"], [alone[6]], "--only") == {"tall[rows=9]"}


def test_a_comparison_shows_both_builds():
    cases = [record("tall", has_timelines=True, rows=rows) for rows in (1000, 5000)]
    bouts = {r.case.id: [Bout(r, r)] for r in cases} | {"late[@12]": []}
    builds = build("3.2.0"), build("3.3.0")
    report = report_of_comparison(Exit.FAILED, "my", builds, MACHINE, bouts, [slower(cases[0])])
    assert FORMATS[".html"](report).count("base: XGBoost 3.2.0") == 3
    assert list(junit_results(FORMATS[".xml"](report)).values()) == ["failure", "", "error"]


def test_later_judgements_replace_and_accept_findings(store):
    wide = record("wide")
    run = keep(store, [wide], [slower(wide)])
    judge(store, run, [slower(wide, first_bad="3.3.0")], minutes=2)
    assert [item.finding.first_bad for item in latest(store).news] == ["3.3.0"]
    assert latest(store).code == Exit.FAILED
    judge(store, run, [slower(wide)], minutes=3, accepted_because="worth it")
    assert latest(store).code == Exit.PASSED
    assert latest(store).tally == "1 metric accepted, 1 case (1 ok)"
    assert "accepted (worth it)" in FORMATS[".md"](latest(store))
    assert latest(store).entries[0].verdict("train_time") == "accepted"  # its cell is not red


def test_a_resumed_run_loses_the_gaps_that_it_has_filled(store):
    skipped = record("wide", Problem.skip("machine", "no GPU"))
    run = keep(store, [skipped], [ended(skipped, Exit.NOT_MEASURED)], left=[record("tall")])
    keep(store, [record("wide"), record("tall")], hours=1, id=run.id)
    assert latest(store).code == Exit.PASSED


def test_shards_of_one_night_are_one_run(store):
    one, two = record("one"), record("two")
    keep(store, [one], shard=(1, 2))
    keep(store, [two], [slower(two)], hours=2, shard=(2, 2))
    assert (latest(store).code, len(latest(store).entries)) == (Exit.FAILED, 2)
    keep(store, [two], hours=3, shard=(2, 2))
    assert (latest(store).code, len(latest(store).entries)) == (Exit.PASSED, 2)
    keep(store, [two], hours=23, shard=(2, 2), of=build("3.4.0"))
    keep(store, [two], hours=23, shard=(2, 3))
    keep(store, [one], hours=24, shard=(1, 2))
    report = latest(store)
    assert (report.code, report.gaps) == (Exit.NOT_MEASURED, ["Shard 2/2 is missing."])
    assert junit_results(FORMATS[".xml"](report)) == {"one": "", "(the whole run)": "error"}


def test_the_report_command_exits_as_the_gate_did(store, tmp_path):
    results, wide = ("--results", store.folder), record("wide")
    assert invoke("report", *results).exit_code == Exit.NOT_MEASURED
    good, bad = keep(store, [wide]), keep(store, [wide], [slower(wide)], hours=24)
    keep(store, [wide], hours=48, left=[record("tall")])
    unfinished = invoke("report", *results)
    assert (unfinished.exit_code, "1 case left" in unfinished.stdout) == (Exit.NOT_MEASURED, True)
    assert invoke("report", "--run", good.id, *results).exit_code == Exit.PASSED
    assert invoke("report", "--run", "other", *results).exit_code == Exit.BAD_INPUT
    red = invoke("report", tmp_path / "new" / "r.md", "--run", bad.id, "--json", *results)
    assert red.exit_code == json.loads(red.stdout)["exit_code"] == Exit.FAILED
    assert "Failed" in (tmp_path / "new" / "r.md").read_text()


def test_pages_read_the_records_of_only_the_newest_runs(store, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PAGES", 1)
    wide, folder = record("wide"), tmp_path / "reports"
    keep(store, [wide], [slower(wide)])
    pages.write_pages(store, folder)
    with next(store.folder.glob("*.run.jsonl")).open("a") as file:
        file.write("damage, which fails the test if it is read\n")
    newest = keep(store, [wide], hours=24)
    pages.write_pages(store, folder)
    expected = {"index.html", f"run-{newest.id}.html", *(f"latest{suffix}" for suffix in FORMATS)}
    assert {path.name for path in folder.iterdir()} == expected
    index = (folder / "index.html").read_text()
    assert index.index(">Passed<") < index.index(">Failed<")


@pytest.mark.parametrize("command", [["run"], ["compare", "3.2.0", "3.3.0"], ["bisect", "1", "2"]])
@pytest.mark.parametrize("place", ["r.pdf", "folder.md", "file/r.md", "x" * 300 + ".md"], ids=len)
def test_a_bad_place_is_refused_before_measuring(tmp_path, monkeypatch, command, place):
    monkeypatch.chdir(tmp_path)
    Path("folder.md").mkdir()
    Path("file").touch()
    refused = invoke(*command, "--report", place)
    assert (refused.exit_code, f"report {place}" in refused.stderr) == (Exit.BAD_INPUT, True)
    assert not Path("results").exists()


@pytest.mark.parametrize("option", ["--results", "--html"])
def test_a_place_that_cannot_be_looked_at_is_not_taken_for_a_new_one(tmp_path, option):
    keep(Store(tmp_path, pytest.fail), [record("a")])
    (loop := tmp_path / "loop").symlink_to(loop)
    refused = invoke("publish", "--results", tmp_path, option, loop)
    assert (refused.exit_code, "symbolic links" in refused.stderr) == (Exit.BAD_INPUT, True)


def test_a_report_that_cannot_be_written_is_no_pass(tmp_path):
    suite, place = write_suite(tmp_path, {"a": {}}), tmp_path / "r.md"
    frame = Frame(suite, None, tmp_path / "results", place, None)
    place.mkdir()
    assert frame.write_reports(Exit.PASSED, None) == Exit.NOT_MEASURED
    assert frame.write_reports(Exit.FAILED, None) == Exit.FAILED


def test_an_interrupted_run_is_reported(tmp_path):
    suite = write_suite(tmp_path, {"a|b": {}, "long": {"rounds": 10**7}})
    process = start(tmp_path, "run", suite, "--report", "r.xml", "--report", "r.csv")
    wait_for_a_result(tmp_path)
    process.send_signal(signal.SIGINT)
    assert finish(process).code == Exit.INTERRUPTED
    results = junit_results((tmp_path / "r.xml").read_text())
    assert results == {"a|b": "", "long": "error", "(the whole run)": "error"}
    assert "train_time" in {row["metric"] for row in csv_rows((tmp_path / "r.csv").read_text())}


def test_a_red_comparison_is_reported(tmp_path):
    suite = write_suite(tmp_path, {"=1+1": {"params": {"no_such": 1}}})
    builds = "installed", "installed"
    done = boostwatch(tmp_path, "compare", *builds, "--suite", suite, "--report", "r.xml")
    text = (tmp_path / "r.xml").read_text()
    assert (done.code, junit_results(text)) == (Exit.BAD_INPUT, {"=1+1": "error"})
    assert f"boostwatch compare installed installed --suite {suite} --only =1+1" in text


@pytest.mark.parametrize(("base", "ending"), [(2**17, "regressed"), (2**20, "x4 to x6)")])
def test_no_ratio_is_given_of_next_to_nothing(base, ending):
    finding = Finding("a", "host_peak", "regressed", "", Exit.FAILED, 5, (4, 6), base, 5 * 2**20)
    assert Item(finding, None, "").summary.endswith(ending)
