"""The dashboard, through real asv and a real browser, from results that are written directly."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest
from msgspec import structs

from boostwatch.dashboard import site as publishing
from boostwatch.dashboard.history import History
from boostwatch.errors import BadInputError, CannotMeasureError, Exit
from boostwatch.spec.cases import Case
from boostwatch.spec.findings import OUTCOME, Finding, Judgement
from boostwatch.spec.records import Build, Machine, Metric, Problem, Record, Run
from boostwatch.store import Store
from browser import browsing, needs_chromium
from driving import boostwatch, wait_until, write_suite

ROOT = Path(__file__).parents[1]
MACHINE = Machine("host", "Linux", "Some <b>CPU</b>", 2, 2**33)
WORK = Store(ROOT / "tests/stored/format-1", print).runs(bool)[0].in_order()[0].case.work
CRASH = Problem("crash", "xgboost", "SIGSEGV")
HOSTILE = ["<script>alert(1)</script>", "=1+1", "a|b", "<img src=x onerror=alert(2)>"]
ATOM = "{http://www.w3.org/2005/Atom}"


def case(name, seed=0, **axes):
    return Case.of(name, axes, structs.replace(WORK, seed=seed))


def record(case, problem=None, **values):
    return Record(case, 1, {name: Metric.of([value]) for name, value in values.items()}, problem)


def store_run(folder, version, records, findings=(), build=(), **changes):
    """A day after the last, each on another host and with another NumPy."""
    day, store = len(list(folder.glob("*.run.jsonl"))), Store(folder, print)
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(day)
    built = Build(version, version, "3.12", {"numpy": f"2.{day}"}, distribution="xgboost")
    planned, machine = tuple(r.case.id for r in records), structs.replace(MACHINE, host=f"h{day}")
    built = structs.replace(built, **dict(build))
    run = structs.replace(Run(str(day), started, "0", "s", (), planned, built, machine), **changes)
    with contextlib.closing(store.create(run)) as journal:
        journal.add(*records)
    judge(folder, run, findings)
    return run


def judge(folder, run, findings, accepted_because=None):
    header = Judgement(run.started, run.id, run.started, run.suite, run.machine, accepted_because)
    with contextlib.closing(Store(folder, print).create(header)) as journal:
        journal.add(*findings)


def release(number):
    """The records of the first to the fourth."""
    step, noise = 2.4 if number else 1, 1 + number % 2 / 100
    return [
        record(case("wide", rows="1000"), matrix_time=0.029 * step * noise, host_peak=2**30),
        record(case("wide", rows="200"), matrix_time=0.01 * noise, host_leak=100 * 2**number),
        record(
            case("fit"), loss=[0.26, 0.26, 0.26, 1.02][number], auc=[0.9, 0.9, 0.9, 0.5][number]
        ),
        record(case("breaks"), CRASH) if number == 3 else record(case("breaks"), train_time=1),
        record(case("mended"), CRASH) if number == 1 else record(case("mended"), train_time=1),
        record(case("changed", seed=number // 2), train_time=[1, 1, 5, 5][number]),
        record(case("creeps"), train_time=1 + number / 100),
        record(case("accepted"), train_time=step),
        record(case("broken"), CRASH),
        record(case("unfit"), Problem.skip("nobody", "too large")),
        *(record(case(text, **{text: text}), train_time=step) for text in HOSTILE),
        *(record(case("axis", key=text), train_time=step) for text in HOSTILE),
    ]


def asv(folder, *arguments, **env):
    command = [sys.executable, "-m", "asv", *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True)


def copy_checkout(folder):
    shutil.copy(ROOT / "asv.conf.json", folder)
    shutil.copytree(ROOT / "benches", folder / "benches")
    return folder


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """Four releases, measured out of order, the last in two shards, and plain `asv publish`."""
    folder = copy_checkout(tmp_path_factory.mktemp("checkout"))
    results, failed = folder / "results", ("regressed", "", Exit.FAILED)
    store_run(results, "3.3.0", release(1), [Finding(case("mended").id, OUTCOME, *failed)])
    store_run(results, "3.2.0", release(0), [Finding(case("broken").id, OUTCOME, *failed)])
    mended = Finding(case("mended").id, OUTCOME, "improved", "")
    run = store_run(results, "3.4.1", release(2), [mended])
    judge(results, run, [Finding(case("accepted").id, "train_time", *failed)], "it is safer")
    store_run(results, "3.5.0", release(3)[:3], shard=(1, 2))
    creep = Finding(case("creeps").id, "train_time", *failed, 1.03, base=1, head=1.03)
    store_run(results, "3.5.0", release(3)[3:], [creep], shard=(2, 2))
    other = structs.replace(MACHINE, cores=64)
    store_run(results, "3.5.0", release(3)[2:3], machine=other, cut=(case("breaks").id,))
    done = asv(folder, "publish")
    assert done.returncode == 0, done.stdout + done.stderr
    return folder


def read(checkout, path):
    return json.loads((checkout / "html" / path).read_text())


def graph(checkout, benchmark):
    """Of the machine that ran every release."""
    paths = (checkout / "html/graphs").glob(f"*/machine-*/s.{benchmark}.json")
    return [values for _, values in max((json.loads(p.read_text()) for p in paths), key=len)]


def test_axis_is_releases_and_only_hardware_splits_a_history(checkout):
    index = read(checkout, "index.json")
    assert list(index["revision_to_hash"].values()) == ["3.2.0", "3.3.0", "3.4.1", "3.5.0"]
    assert len(index["graph_param_list"]) == 2
    wide = index["benchmarks"]["s.wide.matrix_time"]
    assert (wide["param_names"], wide["params"]) == (["rows"], [["200", "1000"]])
    assert graph(checkout, "wide.matrix_time")[0] == [0.01, 0.029]
    units = [index["benchmarks"][f"s.{n}"]["unit"] for n in ("wide.host_peak", "fit.auc_shortfall")]
    assert [wide["unit"], *units] == ["seconds", "bytes", "short of 1"]


def test_changed_work_keeps_its_old_results_on_a_line_of_their_own(checkout):
    assert graph(checkout, "changed.train_time") == [[None, 1], [None, 1], [5, None], [5, None]]
    assert read(checkout, "graphs/summary/s.changed.train_time.json") == [[2, 5], [3, 5]]


def test_regressions_page_and_feed_have_what_is_worse_now(checkout):
    rows = read(checkout, "regressions.json")["regressions"]
    since = {row[0]: row[6][0][1] for row in rows if not any(text in row[0] for text in HOSTILE)}
    assert since == {
        "s.wide.matrix_time(1000)": 1,
        "s.fit.loss": 3,
        "s.breaks.failed": 3,
        "s.broken.failed": 0,
        "s.creeps.train_time": 3,
    }
    entries = ElementTree.parse(checkout / "html/regressions.xml").findall(f"{ATOM}entry")
    titles = [entry.find(f"{ATOM}title").text for entry in entries]
    assert sorted(title.split(" ", 1)[1] for title in titles) == sorted(row[0] for row in rows)
    assert [sum(text in title for title in titles) for text in HOSTILE] == [2] * len(HOSTILE)
    assert not any("<" in entry.find(f"{ATOM}content").text for entry in entries)


def test_asv_compare_takes_releases_and_knows_which_way_is_worse(checkout):
    rows = read(checkout, "regressions.json")["regressions"]
    table = asv(checkout, "compare", "3.4.1", "3.5.0", "-m", rows[0][2]["machine"]).stdout
    marks = {name: mark for mark, name in re.findall(r"^\| ([-+!]) .*\| (\S+) *\|$", table, re.M)}
    worse = {"s.fit.loss": "+", "s.fit.auc_shortfall": "+", "s.breaks.train_time": "!"}
    assert marks == worse | {"s.breaks.failed": "+", "s.wide.host_leak(200)": "+"}, table


@pytest.fixture
def preview(checkout):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "asv", "preview", "--port", str(port)]
    server = psutil.Popen(command, cwd=checkout, stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: any(c.status == "LISTEN" for c in server.net_connections()), 30)
        assert [c.laddr.ip for c in server.net_connections()] == ["127.0.0.1"]
        yield f"http://127.0.0.1:{port}/index.html"
    finally:
        server.kill()
        server.wait()


@needs_chromium
def test_pages_draw_without_a_network_and_names_stay_text(checkout, preview):
    machine = read(checkout, "regressions.json")["regressions"][0][2]["machine"]
    drawn = "$('#main-graph').data('plot')?.getData().map(s => s.data.length).join().includes('4')"
    with browsing() as (page, problems):
        page.goto(preview)
        page.wait_for_selector(".benchmark-plot canvas")
        page.click("text=Benchmark list")
        page.wait_for_selector("#summarylist-body table")
        page.locator("#summarylist-navigation").get_by_text(machine).click()
        for name, shown in [("breaks", "failed"), ("mended", "1.000s")]:
            row = page.locator("#summarylist-body tr", has_text=f"s.{name}.train_time")
            assert row.locator("td.value").inner_text() == shown
        page.click("nav >> text=Regressions")
        page.locator("tr", has_text="s.breaks.failed").get_by_text("from 0").wait_for()
        for text in HOSTILE:
            page.get_by_text(f"s.axis.train_time({text})").wait_for()
        page.get_by_text(f"({HOSTILE[3]}, {HOSTILE[3]})").first.click()
        page.wait_for_function(drawn)
        assert HOSTILE[3] in page.inner_text("#graphdisplay-navigation-params")
        assert "3.4.1" in page.inner_text("#main-graph")
        page.goto(f"{preview}#s.axis.train_time?x-axis=key")
        page.locator("#main-graph").get_by_text(HOSTILE[0]).wait_for()
        assert page.locator("body script, body img[src=x], .tooltip b").count() == 0
        page.click("nav >> text=Builds")
        page.wait_for_selector("tr[id='3.5.0']")
        page.go_back()
        page.click("nav >> text=Reports")
        page.wait_for_url("**/reports/index.html")
    assert problems == []


def test_repeats_nightlies_and_commits_each_get_a_point_in_order(tmp_path):
    commit = {"distribution": None, "origin": f"/src@{'c0ffee12' * 5}", "fingerprint": "c"}
    for version, build in [
        ("3.10.0", {}),
        ("3.6.0", {}),
        ("3.6.0.dev0+ff", {}),
        ("3.6.0-dev", commit),
        ("3.6.0.dev0+aa", {}),
        ("3.6.0", {}),
        ("3.6.0", {"fingerprint": "cpu"}),
    ]:
        store_run(tmp_path, version, release(0)[:1], build=build)
    names = [point.name for point in History(Store(tmp_path, print)).points]
    assert names[:3] == ["3.6.0.dev0+ff", "3.6.0.dev+c0ffee12", "3.6.0.dev0+aa"]
    assert re.fullmatch(r"3.6.0 3.6.0~2 3.6.0\+\w{8} 3.10.0", " ".join(names[3:]))


def test_example_shows_the_wide_matrix_regression_without_git_over_an_earlier_site(tmp_path):
    (tmp_path / "html/graphs/stale").mkdir(parents=True)
    for name in ("boostwatch.js", "CNAME"):
        (tmp_path / "html" / name).touch()
    example = ROOT / "examples/releases/results"
    done = boostwatch(tmp_path, "publish", "--results", example, "--json", env={"PATH": ""})
    assert (done.code, done.document["builds"]) == (0, ["3.2.0", "3.3.0", "3.4.1", "3.5.0"])
    assert done.document["results"] == 8
    rows = read(tmp_path, "regressions.json")["regressions"]
    assert done.document["regressions"] == len(rows)
    steps = [step for row in rows if ".wide.matrix_time" in row[0] for step in row[6]]
    assert any(revision == 1 and after > 1.5 * before for _, revision, before, after in steps)
    # The stored time rises at 3.5.0 too, but in turns with 3.2.0 it was no slower than 3.4.1.
    assert [revision for _, revision, _, _ in steps] == [1, 2]
    assert (tmp_path / "html/CNAME").exists()
    assert not (tmp_path / "html/graphs/stale").exists()


def test_step_is_not_listed_if_the_gate_cleared_it_or_the_case_was_renamed(tmp_path):
    results, names = tmp_path / "results", ["cleared", "doubted", "same build", "old name", "less"]
    cases = {name: case(name.replace(" ", "_"), seed) for seed, name in enumerate(names)}

    def night(version, seconds, findings=()):
        records = [record(cases[n], train_time=x) for n, x in zip(names, seconds, strict=True)]
        return store_run(results, version, records, findings)

    def said(name, verdict, most, code=Exit.PASSED):
        figures = code, most, (0.9, most)
        return Finding(cases[name].id, "train_time", verdict, "", *figures, baseline=good.id)

    good = night("3.2.0", [1] * 5)
    findings = [said("cleared", "unchanged", 3), said("old name", "regressed", 3, Exit.FAILED)]
    findings += [said("doubted", "inconclusive", 3), said("less", "inconclusive", 1.1)]
    night("3.3.0", [2, 2, 1, 2, 2], findings)
    cases["old name"] = case("new_name", seed=3)
    night("3.3.0", [2, 2, 2, 1, 2])
    publishing.publish_site(results, tmp_path / "html", print)
    listed = [row[0] for row in read(tmp_path, "regressions.json")["regressions"]]
    assert listed == ["s.doubted.train_time"]


def test_result_that_asv_drops_is_an_error_and_the_old_site_stays(tmp_path, monkeypatch):
    def forgetful(settings, folder, real=publishing.run_asv):
        next(folder.glob("results/*/*-boostwatch.json")).unlink()
        return real(settings, folder)

    monkeypatch.setattr(publishing, "run_asv", forgetful)
    for version in ("3.2.0", "3.3.0"):
        store_run(tmp_path / "results", version, release(0)[:1])
    (old := tmp_path / "html").mkdir()
    (old / "boostwatch.js").touch()
    with pytest.raises(CannotMeasureError, match="left out 1 stored result, such as wide"):
        publishing.publish_site(tmp_path / "results", old, print)
    assert [path.name for path in old.iterdir()] == ["boostwatch.js"]


@pytest.mark.parametrize(
    ("html", "message"),
    [("mine", "not an earlier"), ("mine/index.html", "not an earlier"), ("new", "No results")],
)
def test_other_folders_are_left_alone_and_no_results_is_an_error(tmp_path, html, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/index.html").write_text("mine")
    with pytest.raises(BadInputError, match=message):
        publishing.publish_site(tmp_path / "results", tmp_path / html, print)
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "index.html"]


def test_asv_run_measures_a_case_once_for_all_its_metrics(tmp_path):
    write_suite(copy_checkout(tmp_path), {"tiny": {"rows": [500]}, "other": {}})
    machines = {"m": {"machine": "m"}, "version": 1}
    (tmp_path / ".asv-machine.json").write_text(json.dumps(machines))
    chosen = ["--machine", "m", "--bench", "tiny.track_(loss|train_time)"]
    done = asv(tmp_path, "run", *chosen, BOOSTWATCH_SUITE="suite.toml", HOME=str(tmp_path))
    assert done.returncode == 0, done.stdout
    [stored] = Store(tmp_path / "results", print).runs(bool)
    [measured] = stored.in_order()
    assert str(measured.metrics["loss"].value) in done.stdout


def test_pairwise_bench_is_not_published_as_the_product_of_its_axes(tmp_path):
    cases = [case("few", **dict.fromkeys("abcdefghijkl", str(value))) for value in range(9)]
    store_run(tmp_path / "results", "3.5.0", [record(c, loss=n) for n, c in enumerate(cases)])
    publishing.publish_site(tmp_path / "results", tmp_path / "html", print)
    benchmark = json.loads((tmp_path / "html/index.json").read_text())["benchmarks"]["s.few.loss"]
    assert (benchmark["param_names"], benchmark["params"]) == (["case"], [[c.label for c in cases]])
    (graph,) = (tmp_path / "html/graphs").glob("*/*/s.few.loss.json")
    assert json.loads(graph.read_text()) == [[0, list(range(9))]]


def test_asv_s_pool_has_the_shortcut_for_constant_series():
    code = (
        "from asv import util; from boostwatch.dashboard import steps; steps.setup()\n"
        "where = '__import__(\"asv\").step_detect.solve_potts_autogamma.__module__'\n"
        "with util.get_multiprocessing_pool(1) as pool: print(pool.apply(eval, [where]))"
    )
    found = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert found == "boostwatch.dashboard.steps\n"
