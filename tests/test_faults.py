"""Damage, full disks and secrets. selfbench/faults.py tries them, and kills, on a larger scale."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

from boostwatch.builds.installing import install
from boostwatch.builds.specs import parse_build
from boostwatch.builds.tools import run_kept
from boostwatch.caching import holding, make_once
from boostwatch.dashboard import site
from boostwatch.data.downloads import NotFetchedError, fetch
from boostwatch.errors import BadInputError, CannotMeasureError, Exit
from boostwatch.machine import performance_environment
from boostwatch.redacting import without_credentials
from boostwatch.reporting.archive import Archive
from boostwatch.sealing import seal_of
from boostwatch.spec.datasets import Download
from boostwatch.spec.findings import Finding, Judgement
from boostwatch.spec.patterns import select
from boostwatch.spec.suite import load_suite
from boostwatch.store import Store
from boostwatch.supervisor import outcomes
from boostwatch.worker.protocol import Raised
from driving import COMMAND, boostwatch, is_running, wait_until, write_suite
from injection import make_wheel
from loaded import dataset_of, rows_of
from serving import serving
from test_downloads import ROWS, zipped
from test_store import FORMAT_1, latest

SECRET = "made-up-5f3a9c"


@pytest.fixture(autouse=True)
def private(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setenv("BOOSTWATCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("BOOSTWATCH_MIRROR")


def flip(path):
    """In place. It waits for the file system's clock, which may not have moved since the write."""
    content, before = bytearray(path.read_bytes()), path.stat()
    content[len(content) // 2] ^= 1
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(content)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "damage", [flip, Path.unlink, lambda path: seal_of(path.parent).write_bytes(b"\x81")]
)
def test_damaged_folder_is_made_again_and_a_copied_one_is_not(tmp_path, damage):
    def fill(draft):
        made.append((draft / "file").write_text("content"))

    made, folder = [], tmp_path / "a" / "folder"
    damage(make_once(folder, "it", fill) / "file")
    assert (make_once(folder, "it", fill) / "file").read_text() == "content"
    (folder / "added.pyc").touch()
    make_once(shutil.copytree(folder.parent, tmp_path / "b") / "folder", "it", fill)
    assert len(made) == 2


def test_damaged_build_does_not_come_back_from_uv_s_cache(tmp_path, monkeypatch):
    make_wheel(tmp_path, "xgboost", "1.0", {"xgboost/__init__.py": "answer = 42"})
    settings = tmp_path / "uv.toml"
    settings.write_text(f'no-index = true\nfind-links = ["."]\ncache-dir = "{tmp_path}/uv"\n')
    monkeypatch.setenv("UV_CONFIG_FILE", str(settings))
    (folder,) = install(parse_build("1.0"), (), print).paths
    flip(code := folder / "xgboost" / "__init__.py")
    install(parse_build("1.0"), (), print)
    assert code.read_text() == "answer = 42"


def test_damaged_dataset_is_unpacked_and_converted_again(tmp_path):
    with serving() as server:
        server.files["a.zip"] = zipped({"rows.csv": ROWS})
        download = Download(f"{server.url}/a.zip", unpack=True)
        flip(fetch(download, print).folder / "rows.csv")
    file = fetch(download, print).folder / "rows.csv"
    assert file.read_bytes() == ROWS
    before = rows_of(dataset_of(file, "y"), "train")
    flip(*tmp_path.glob("cache/datasets/*/rows.arrow"))
    after = rows_of(dataset_of(file, "y"), "train")
    assert (before.features == after.features).all()
    assert (before.labels == after.labels).all()


def test_drafts_of_killed_runs_go_and_those_under_way_stay(tmp_path):
    for name in ("killed-1.0", "busy-1.0"):
        (tmp_path / f"{name}.draft").mkdir()
    with holding(tmp_path / "busy-1.0"):
        make_once(tmp_path / "other", "it", print)
    assert [path.name for path in tmp_path.glob("*.draft")] == ["busy-1.0.draft"]


def test_killed_harness_leaves_no_temporary_file_of_its_own_or_of_a_command(tmp_path):
    code = (
        "from boostwatch.builds.tools import run_kept\n"
        "from boostwatch.scratch import scratch_folder\n"
        "with scratch_folder(): run_kept(['/bin/sh', '-c', 'mktemp; sleep 999'], {})"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as harness:
        wait_until(lambda: list(tmp_path.glob("tmp/*/tmp.*")))
        family = [process.pid for process in psutil.Process(harness.pid).children(recursive=True)]
        harness.kill()
    wait_until(lambda: not any(map(is_running, family)), seconds=10)
    assert list((tmp_path / "tmp").iterdir()) == []


def test_semaphores_of_a_process_that_is_killed_are_removed():
    code = (
        "import multiprocessing, os\n"
        "lock = multiprocessing.get_context('spawn').Lock()\n"
        "print(lock._semlock.name, flush=True); os.kill(os.getpid(), 9)"
    )
    name = run_kept([sys.executable, "-c", code], {})[1].split()[0]
    assert (name[:4], Path(f"/dev/shm/sem.{name[1:]}").exists()) == ("/mp-", False)


def test_importing_the_dashboard_makes_nothing_that_a_kill_could_leave():
    """A named semaphore would have started Python's tracker."""
    code = (
        "import multiprocessing, psutil, boostwatch.dashboard.site\n"
        "print(psutil.Process().children(), multiprocessing.get_start_method(allow_none=True))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[] None\n"


def report_of(folder):
    archive = Archive(Store(folder, (damage := []).append))
    night = archive.nights[0]
    return archive.report(night, *archive.records([night])), " ".join(damage)


@pytest.fixture
def passed(tmp_path):
    """The results of a run with one case and no finding."""
    stored, store = latest(FORMAT_1)[0], Store(tmp_path / "results", pytest.fail)
    record = stored.in_order()[0]
    run = replace(stored.run, planned=(record.case.id,), awaits_judgement=True)
    (journal := store.create(run)).add(record)
    journal.close()
    store.save(header := Judgement(run.started, run.id, run.started, run.suite, run.machine), [])
    assert report_of(store.folder)[0].code == Exit.PASSED
    return store, header, record


def test_judgement_that_has_lost_its_regression_is_no_pass(passed):
    store, header, record = passed
    store.save(header, [Finding(record.case.id, "loss", "regressed", "worse", Exit.FAILED)])
    assert report_of(store.folder)[0].code == Exit.FAILED
    path = max(store.folder.glob("*.judgement.jsonl"), key=lambda path: path.stat().st_size)
    path.write_bytes(path.read_bytes()[:-9])
    report, damage = report_of(store.folder)
    assert (report.code, f"{path} has lost findings. Restore" in damage) == (3, True)


@pytest.mark.parametrize("content", [b"", b"\0" * 99, b'{"format":1,"crc'])
def test_earlier_pass_does_not_stand_for_a_later_run_that_cannot_be_read(passed, content):
    folder = passed[0].folder
    (folder / "19990101T000000.000000Z-0.run.jsonl").write_bytes(content)
    assert report_of(folder)[0].code == Exit.PASSED
    (path := folder / "29990101T000000.000000Z-0.run.jsonl").write_bytes(content)
    report, damage = report_of(folder)
    assert (report.code, f"line 1 of {path}" in damage) == (Exit.NOT_MEASURED, True)


def test_full_disk_is_not_blamed_on_xgboost():
    words = "Check failed: std::fwrite(ptr, 1, size, fp_) == size: FileStream.Write incomplete"
    log = f"terminate called after throwing an instance of 'dmlc::Error'\n  what():  {words}\n"
    raised = Raised(["OSError"], "[Errno 28] No space left on device", "")
    for problem in (
        outcomes.from_exit(-6, log, "matrix", False),
        outcomes.from_exception(raised, "train"),
    ):
        assert (problem.blame, "set TMPDIR" in problem.cause) == ("machine", True)


def test_output_to_a_full_disk_is_no_regression():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*COMMAND, "data", "list", "--json"], stdout=full, stderr=full)
    assert done.returncode == Exit.NOT_MEASURED


def test_dashboard_stays_whole_when_the_new_one_cannot_be_copied(tmp_path, monkeypatch):
    def cut_short(source, target):
        Path(target).mkdir()
        raise shutil.Error

    for name in ("html", "new"):
        (tmp_path / name / "graphs").mkdir(parents=True)
        (tmp_path / name / "graphs" / name).touch()
    monkeypatch.setattr(shutil, "move", cut_short)
    with pytest.raises(shutil.Error):
        site._move(tmp_path / "new", tmp_path / "html")
    assert {path.name for path in tmp_path.glob("html/**/*")} == {"graphs", "html", site.OWN_SCRIPT}


BENCH = "[[bench]]\nname = 'a'\ndataset = 'binary'\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rows = [" + "1," * 400_000 + "]", "limit of 150,000"),
        ("rows = [" + "1," * 40_000 + "]", "limit of 30,000"),
        ("params" + ".a" * 400_000 + " = 1", "limit of 16"),
        ("params" + ' . "a"' * 100_000 + " = 1", "limit of 16"),
        ("rows = " + "[" * 99 + "]" * 99, "limit of 16"),
        ("rows = " + "[" * 99_999, "limit of 16"),
        ("rows = 0x" + "f" * 99_999, "far too large"),
        (f"seed = {[*range(9999)]}\nparams.x = '{'x' * 99_999}'", "16 MiB"),
        (f"combine = 'pairwise'\nseed = {[*range(999)]}\nrows = {[1] * 99}\ncols = [1]", "20,000"),
        ("[[known_failure]]\n" * 1001, "limit of 1,000"),
    ],
    ids=range(10),
)
def test_suite_beyond_a_limit_is_refused(tmp_path, text, message):
    (path := tmp_path / "suite.toml").write_text(BENCH + text)
    with pytest.raises(BadInputError, match=message):
        load_suite(str(path))


def test_pattern_with_many_stars_ends():
    with pytest.raises(BadInputError, match="matches no case"):
        select(["a" * 200], ["*a" * 50 + "*b"], "--only")
    assert select(["abab", "abba"], ["a*b*b"], "--only") == {"abab"}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"from https://me:{SECRET}@host/a.csv: 404", "from https://host/a.csv: 404"),
        (f"'git+https://{SECRET}@host/a@v1'", "'git+https://host/a@v1'"),
        (f"(http://me:a/{SECRET}@b@host:80/a?sig={SECRET}).", "(http://host:80/a)."),
        ("http://host:80/a@b#sha256=0 a@b. Is it?", "http://host:80/a@b#sha256=0 a@b. Is it?"),
    ],
)
def test_url_loses_only_its_credentials(text, shown):
    assert without_credentials(text) == shown


def test_environment_s_secrets_are_neither_recorded_nor_quoted(monkeypatch):
    for name in ("OMP_LICENCE", "MALLOC_TOKEN", "KMP_AUTH"):
        monkeypatch.setenv(name, SECRET)
    recorded = performance_environment()
    assert (recorded["OMP_WAIT_POLICY"], SECRET in str(recorded)) == ("passive", False)
    log = f"{SECRET}{'x' * 3995}"  # the part of it that is kept starts inside the secret
    for told in [
        outcomes.from_exit(1, log, "train", False),
        outcomes.from_exception(Raised(["KeyError"], log, log), "train"),
        run_kept(["/usr/bin/env"], {}),
        CannotMeasureError(log),
    ]:
        assert SECRET[-4:] not in str(told)


def test_dataset_s_url_leaves_no_credentials_in_ids_messages_or_the_cache(tmp_path):
    with serving() as server:
        url = f"{server.url.replace('//', f'//me:{SECRET}@')}/rows.csv?sig={SECRET}"
        server.files[f"rows.csv?sig={SECRET}"], server.faults = ROWS, ["cut", 404]
        with pytest.raises(NotFetchedError, match="404") as caught:
            fetch(Download(url), print)
    dataset = {"path": "rows.csv", "label": "y", "download": [{"url": url}]}
    (bench,) = load_suite(str(write_suite(tmp_path, {"a": {"dataset": [dataset]}}))).benches
    (note,) = tmp_path.glob("cache/**/*.json")
    assert SECRET not in f"{caught.value} {bench.label} {note.read_text()}"


def test_scheduler_s_credentials_are_refused_unseen(tmp_path):
    done = boostwatch(tmp_path, "plan", "scaling", "--scheduler", f"me:{SECRET}@127.0.0.1:1")
    assert (done.code, SECRET in done.stderr) == (2, False)
