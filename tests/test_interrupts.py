"""Whenever Ctrl-C comes, what is reported is what is stored."""

import contextlib
import fcntl
import io
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import boostwatch
from boostwatch import interrupts
from boostwatch.interrupts import uninterrupted
from boostwatch.spec.findings import Bout, Comparison, Finding, Judgement
from boostwatch.spec.records import Record, Run
from boostwatch.store import Store
from driving import MIB, SMALL, finish, start, wait_until, write_suite
from injection import inject
from test_compare import git

BENCH = SMALL | {"name": "a", "samples": 0}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def interrupted(monkeypatch):
    """Calls a command, with Ctrl-C while the first entry of that kind is flushed to the disk."""

    def call(header, entry, command, *arguments, **keywords):
        def stored():
            files = Store(Path("results"), pytest.fail).read(header, entry, bool)
            return [found for _, entries in files for found in entries]

        def flush_and_interrupt(descriptor, flush=os.fsync):
            flush(descriptor)
            if stored():
                monkeypatch.setattr(os, "fsync", flush)
                signal.raise_signal(signal.SIGINT)

        monkeypatch.setattr(os, "fsync", flush_and_interrupt)
        with pytest.raises(KeyboardInterrupt) as caught:
            command(*arguments, **keywords)
        return caught.value.args[0], stored()

    return call


def test_a_stored_case_is_reported(interrupted):
    completed, (record,) = interrupted(Run, Record, boostwatch.run, BENCH | {"seed": [0, 1]})
    assert [case["id"] for case in completed.cases] == [record.case.id]


def test_a_stored_finding_is_reported(interrupted, tmp_path):
    broken = inject(tmp_path / "build", {None: "raise ValueError('broken')"})
    completed, (finding,) = interrupted(Judgement, Finding, boostwatch.run, BENCH, xgboost=broken)
    assert [found["reason"] for found in completed.findings] == [finding.reason]


def test_a_stored_bout_is_reported(interrupted):
    builds = "installed", "installed"
    completed, (_,) = interrupted(Comparison, Bout, boostwatch.compare, *builds, suite=BENCH)
    assert [case["bouts"] for case in completed.cases] == [1, 1]


def test_a_stored_capacity_is_reported(interrupted):
    question = {"cols": 8, "device": "cpu", "memory": MIB}
    completed, (record,) = interrupted(Run, Record, boostwatch.capacity, **question)
    assert [case["id"] for case in completed.cases] == [record.case.id]


class Impatient(io.StringIO):
    """Ctrl-C comes with every line of the summary."""

    def write(self, text):
        signal.raise_signal(signal.SIGINT)
        return super().write(text)


@pytest.mark.parametrize("command", ["run", "nightly", "compare", "hunt"])
@pytest.mark.slow
def test_a_verdict_that_has_been_reached_is_reported_whole(tmp_path, monkeypatch, command):
    monkeypatch.setattr(interrupts, "PATIENCE_SECONDS", 600)
    broken = inject(tmp_path / "build", {None: "raise ValueError('broken')"})
    keywords = {
        "compare": {"base": "installed", "head": broken, "suite": BENCH, "reports": "r.md"},
        "hunt": {"xgboost": broken, "faults": 1, "device": "cpu", "budget": 55},
    }.get(command, {"suite": BENCH, "xgboost": broken, "reports": "r.md"})
    with pytest.raises(KeyboardInterrupt) as caught:
        getattr(boostwatch, command)(**keywords, summary=Impatient())
    (completed,) = caught.value.args
    assert completed.exit_code == 1
    assert "broken" in Path(completed.document.get("suite", "r.md")).read_text()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_an_unfinished_search_names_no_first_bad_build(tmp_path):
    checkout = inject(tmp_path / "checkout")
    git(checkout, "init")
    code = checkout / "xgboost" / "__init__.py"
    stop = f"import os; os.mkdir('{tmp_path}/once'); os.kill({os.getpid()}, {signal.SIGINT})"
    for content in (code.read_text(), stop, "raise ImportError('broken')"):
        code.write_text(content)
        git(checkout, "add", "--all")
        git(checkout, "commit", "-m", "next")
    with pytest.raises(KeyboardInterrupt) as caught:
        boostwatch.bisect("checkout@HEAD~2", "checkout@HEAD", suite=BENCH, reports="r.xml")
    document = caught.value.args[0].document
    assert (document["first_bad"], len(document["culprits"][0]["untested"])) == (None, 1)
    assert "First bad" not in Path("r.xml").read_text()


def stalled(folder, *options):
    stall = f"import time; open('{folder}/begun', 'w'); time.sleep(999)"
    build, suite = inject(folder / "build", {None: stall}), write_suite(folder, {"a": {}})
    harness = start(folder, "run", suite, "--xgboost", build, *options)
    wait_until((folder / "begun").exists)
    return harness


def test_a_killed_command_leaves_no_earlier_report(tmp_path):
    Path("r.md").write_text("Passed")
    harness = stalled(tmp_path, "--report", "r.md")
    harness.kill()
    assert (finish(harness).code, Path("r.md").read_text()) == (-signal.SIGKILL, "")


@pytest.mark.slow
def test_a_job_whose_workers_are_cancelled_first_stores_no_crash(tmp_path):
    harness = stalled(tmp_path, "--json")
    family = psutil.Process(harness.pid).children(recursive=True)
    for process in reversed(family):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.terminate()
    time.sleep(0.1)
    harness.terminate()
    done = finish(harness)
    assert (done.code, done.cases) == (130, {})


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_caller_s_own_handler_is_called_afterwards_and_kept(number):
    events = []
    before = signal.signal(number, handler := lambda got, _: events.append(got))
    try:
        with pytest.raises(OSError, match="full"), uninterrupted():  # noqa: PT012
            signal.raise_signal(number)
            events.append("went on")
            raise OSError("full")
        assert (events, signal.getsignal(number)) == (["went on", number], handler)
    finally:
        signal.signal(number, before)


def test_a_later_signal_is_not_held_back(monkeypatch):
    monkeypatch.setattr(interrupts, "PATIENCE_SECONDS", 0.01)
    held = []
    with pytest.raises(KeyboardInterrupt), uninterrupted():  # noqa: PT012
        for number in range(2):
            signal.raise_signal(signal.SIGINT)
            held.append(number)
            time.sleep(0.02)
    assert held == [0]


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_blocked_output_does_not_outlast_a_later_signal(tmp_path, options):
    unread, full = os.pipe()
    os.write(full, bytes(fcntl.fcntl(full, fcntl.F_SETPIPE_SZ, 1)))
    impatient = (
        "import boostwatch.interrupts as i, boostwatch.cli as c; i.PATIENCE_SECONDS = 0; c.app()"
    )
    suite = write_suite(tmp_path, {"a": {}}, samples=0)
    command = [sys.executable, "-c", impatient, "run", suite, *options]
    process = subprocess.Popen(command, stdout=full, env=os.environ | {"PYTHONUNBUFFERED": ""})
    try:
        wait_until(lambda: "pipe_write" in Path(f"/proc/{process.pid}/wchan").read_text())
        for _ in range(2):
            process.send_signal(signal.SIGINT)
            time.sleep(0.3)
        assert process.wait(30) == 130
    finally:
        process.kill()
        os.close(unread)
        os.close(full)


def test_another_thread_has_nothing_to_hold_back():
    with ThreadPoolExecutor(1) as pool:
        inside = pool.submit(uninterrupted()(signal.getsignal), signal.SIGINT).result()
    assert inside is signal.default_int_handler
