"""Finished cases survive, and runs at once keep out of each other's way."""

import contextlib
import os
import resource
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from msgspec import structs

from boostwatch import recalling
from boostwatch.errors import BadInputError
from boostwatch.judge.ledger import Ledger
from boostwatch.judge.summary import Summary
from boostwatch.spec.findings import Bout, Comparison, Finding, Judgement
from boostwatch.store import Store
from driving import boostwatch, finish, run, start, write_suite
from history import next_night, write_history
from injection import inject
from test_history import LOOSE

FORMAT_1 = Path(__file__).parent / "stored" / "format-1"
SEEDS = {name: {"seed": seed} for seed, name in enumerate("abcd")}


def latest(folder):
    damage = []
    runs = Store(folder, damage.append).runs(bool)
    return runs[-1] if runs else None, damage


def test_format_1_opens_whole():
    stored, damage = latest(FORMAT_1)
    assert (stored.run.build.version, damage) == ("3.5.0", [])
    good, crashed, skipped = stored.in_order()
    assert [record.outcome for record in (good, crashed, skipped)] == ["ok", "crash", "skipped"]
    assert (good.case.work.rows, len(good.metrics["train_time"].samples)) == (2000, 2)
    assert crashed.problem.phase == "train"
    assert skipped.case.work.rows == 2**64
    assert all(record.case.work.identity() in record.case.id for record in stored.in_order())


def test_format_1_comparisons_and_judgements_open_whole():
    store = Store(FORMAT_1, pytest.fail)
    ((comparison, bouts),) = store.read(Comparison, Bout, bool)
    assert (comparison.head.version, len(bouts)) == ("3.5.0", 1)
    assert (bouts[0].base.outcome, bouts[0].head.outcome) == ("ok", "crash")
    (judged, (finding,)), (accepted, same) = store.read(Judgement, Finding, bool)
    assert (finding.outcome, finding.exit_code, same) == ("crash", 1, [finding])
    assert (judged.accepted_because, accepted.accepted_because) == (None, "an example")


@pytest.fixture
def stored_file(tmp_path):
    (path,) = shutil.copytree(FORMAT_1, tmp_path / "results").glob("*.run.jsonl")
    return path


def test_file_cut_anywhere_keeps_its_whole_lines(stored_file):
    content = stored_file.read_bytes()
    for size in range(0, len(content), 37):
        stored_file.write_bytes(content[:size])
        stored, damage = latest(stored_file.parent)
        whole_lines = content[: size + 1].count(b"\n")
        assert (len(stored.records) + 1 if stored else 0) == whole_lines
        assert bool(damage) == (not whole_lines)  # no write of a header is ever seen under way


def test_changed_figure_is_reported_and_not_trusted(stored_file):
    stored_file.write_bytes(stored_file.read_bytes().replace(b'"rows":2000', b'"rows":2001', 1))
    stored, (damage,) = latest(stored_file.parent)
    assert [record.outcome for record in stored.in_order()] == ["crash", "skipped"]
    assert f"line 2 of {stored_file}" in damage


def test_line_ends_changed_by_git_do_no_harm(stored_file):
    stored_file.write_bytes(stored_file.read_bytes().replace(b"\n", b"\r\n"))
    assert latest(stored_file.parent) == latest(FORMAT_1)


def test_later_format_is_refused(stored_file):
    stored_file.write_bytes(stored_file.read_bytes().replace(b'"format":1', b'"format":99'))
    with pytest.raises(BadInputError, match="Upgrade boostwatch"):
        latest(stored_file.parent)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOSTWATCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("boostwatch.data.sums._SETTLED_SECONDS", 0)
    return tmp_path / "cache"


def recall_as_read(folder):
    """Checks the summaries, and the damage that is reported, against a reading of everything."""
    damage, expected = [], []
    runs = Store(folder, expected.append).runs(bool)
    whole = [(stored.run, Summary.of(stored.records.values())) for stored in runs]
    assert recalling.recall(Store(folder, damage.append), bool) == whole
    assert damage == expected
    return whole[-1][1], damage


def test_summaries_follow_a_file_that_grows_or_is_damaged(stored_file, cache):
    content = stored_file.read_bytes()
    changed = content.replace(b'"rows":2000', b'"rows":2001', 1)
    shorter = content[: content.rindex(b"\n", 0, -1) + 1]
    for text, cases, lines in [
        (shorter, 2, 0),
        (content, 3, 0),
        (changed, 2, 1),
        (content[:-9], 2, 0),
    ]:
        # As git replaces it: a write in place might not move the file's clock in this short time.
        stored_file.with_name("new").write_bytes(text)
        stored_file.with_name("new").replace(stored_file)
        for _ in range(2):
            summary, damage = recall_as_read(stored_file.parent)
            assert (len(summary.cases), len(damage)) == (cases, lines)


def test_later_sitting_replaces_records_in_a_summary(stored_file, cache):
    stored, _ = latest(stored_file.parent)
    good, crashed, _ = stored.in_order()
    header = structs.replace(stored.run, cut=("another",))
    for records in ([structs.replace(good, case=crashed.case)], []):
        with contextlib.closing(Store(stored_file.parent, pytest.fail).create(header)) as journal:
            journal.add(*records)
    assert recall_as_read(stored_file.parent)[0].is_ok == [True, True, False]


def test_copy_of_a_file_is_not_decoded_again(stored_file, cache, tmp_path, monkeypatch):
    first = recalling.recall(Store(stored_file.parent, pytest.fail), bool)
    monkeypatch.delattr(Store, "entries")
    for folder in (stored_file.parent, shutil.copytree(stored_file.parent, tmp_path / "copy")):
        assert recalling.recall(Store(folder, pytest.fail), bool) == first


def test_cache_that_is_damaged_or_cannot_be_written_changes_nothing(stored_file, cache):
    first = recall_as_read(stored_file.parent)
    (note,) = (cache / "summaries").iterdir()
    content = note.read_bytes()
    for text in (b"", content[:-9], content[:-1] + bytes([content[-1] ^ 1])):
        note.write_bytes(text)
        assert recall_as_read(stored_file.parent) == first
    shutil.rmtree(cache)
    cache.touch()
    assert recall_as_read(stored_file.parent) == first


def test_summaries_that_have_not_been_used_for_a_month_are_deleted(stored_file, cache):
    recall_as_read(stored_file.parent)
    (used,) = (cache / "summaries").iterdir()
    old, recent = (shutil.copy(used, used.with_name(name)) for name in ("old", "recent"))
    for path in (used, old):
        os.utime(path, (0, 0))
    recall_as_read(stored_file.parent)
    assert set(used.parent.iterdir()) == {used, recent}


def test_gate_finds_the_same_with_and_without_its_shortcuts(tmp_path, cache, monkeypatch):
    write_history(tmp_path / "results", 3, 20)
    cold, warm = (next_night(tmp_path / "results", 3, 20)().findings for _ in range(2))
    monkeypatch.setattr(Ledger, "lowest", lambda *_: None)
    assert cold == warm == next_night(tmp_path / "results", 3, 20)().findings
    assert {finding.verdict for finding in cold} >= {"regressed"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder with a build, and its run of four cases."""
    folder = tmp_path_factory.mktemp("finished")
    done = run(folder, SEEDS, "--xgboost", inject(folder / "build"))
    assert done.code == 0
    return folder, done.cases


def test_full_disk_loses_no_finished_case(tmp_path, finished):
    arguments = "run", write_suite(tmp_path, SEEDS), "--xgboost", finished[0] / "build", "--json"
    (sizing,) = (finished[0] / "results").glob("*.run.jsonl")
    header, *records = map(len, sizing.read_bytes().splitlines())
    room = header + sum(records) * 5 // 8  # two and a half of four, whose timelines vary in size

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    full = boostwatch(tmp_path, *arguments, preexec_fn=fill_disk)
    assert (full.code, len(full.document["cases"])) == (3, 2)
    assert "Cannot write results to results" in full.stderr
    (first_file,) = (tmp_path / "results").iterdir()
    content = first_file.read_bytes()
    assert content.endswith(b"\n")

    resumed = boostwatch(tmp_path, *arguments, "--resume")
    assert (resumed.code, len(resumed.document["cases"])) == (0, 4)
    assert resumed.document["cases"][:2] == full.document["cases"]
    assert first_file.read_bytes() == content
    assert len(latest(tmp_path / "results")[0].records) == 4


def test_resume_reuses_neither_a_changed_case_nor_another_build(tmp_path, finished):
    folder, first = finished
    shutil.copytree(folder / "results", tmp_path / "results")
    build = shutil.copytree(folder / "build", tmp_path / "build", symlinks=True)
    benches = {"a": {}, "b": {"seed": 1, "rounds": 4}}
    changed = run(tmp_path, benches, "--xgboost", build, "--resume")
    assert changed.cases["a"]["metrics"] == first["a"]["metrics"]
    assert changed.cases["b"]["rounds"] == 4
    with (build / "xgboost" / "__init__.py").open("a") as file:
        file.write("\n# rebuilt")
    rebuilt = run(tmp_path, benches, "--xgboost", build, "--resume", thresholds=LOOSE)
    assert rebuilt.cases["a"]["metrics"] != first["a"]["metrics"]


def test_two_runs_take_turns_and_keep_their_records(tmp_path):
    log = tmp_path / "log"
    note = (
        f"import os, time; open({str(log)!r}, 'ab', buffering=0).write(b'%d ' % os.getpid())\n"
        "time.sleep(0.1)"
    )
    build = inject(tmp_path / "build", {0: note})
    suite = write_suite(tmp_path, {"a": {"rows": [100, 200, 300, 400]}})
    both = [start(tmp_path, "run", suite, "--xgboost", build, "--json") for _ in range(2)]
    assert [done.code for done in map(finish, both)] == [0, 0]
    runs = Store(tmp_path / "results", pytest.fail).runs(bool)
    assert [len(stored.records) for stored in runs] == [4, 4]
    workers = log.read_text().split()
    assert sum(a != b for a, b in pairwise(workers)) == len(set(workers)) - 1 == 7
