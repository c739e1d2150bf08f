"""Whenever Ctrl-C comes, what is reported is what is stored."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import boostwatch
from boostwatch.interrupts import uninterrupted
from boostwatch.spec.findings import Bout, Comparison, Finding, Judgement
from boostwatch.spec.records import Record, Run
from boostwatch.store import Store
from driving import MIB, SMALL
from injection import inject

BENCH = SMALL | {"name": "a", "samples": 0}


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """Calls a command, with Ctrl-C while the first entry of that kind is flushed to the disk."""
    monkeypatch.chdir(tmp_path)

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


def test_another_thread_has_nothing_to_hold_back():
    with ThreadPoolExecutor(1) as pool:
        inside = pool.submit(uninterrupted()(signal.getsignal), signal.SIGINT).result()
    assert inside is signal.default_int_handler
