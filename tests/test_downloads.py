import bz2
import gzip
import hashlib
import io
import lzma
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pyarrow
import pyarrow.parquet
import pytest
from rich.console import Console

from boostwatch.data import transfer
from boostwatch.data.downloads import NotFetchedError, fetch, find, verify
from boostwatch.data.shelves import Shelf, clear
from boostwatch.reporting.transfers import showing_transfers
from boostwatch.spec.datasets import Download
from driving import finish, wait_until
from serving import ERROR_PAGE, serving

ROWS = b"x,y\n" + b"".join(b"%d,%d\n" % (row, row % 2) for row in range(2000))
OTHER = ROWS.replace(b"1", b"7")
HALF = f"bytes={len(ROWS) // 2}-"
SUM = hashlib.sha256(ROWS).hexdigest()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOSTWATCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("BOOSTWATCH_MIRROR", raising=False)
    monkeypatch.setattr(transfer, "PAUSES", (0, 0))
    return tmp_path / "cache"


@pytest.fixture
def server():
    with serving() as server:
        server.files["rows.csv"] = ROWS
        yield server


def published(server, file="rows.csv", **keys):
    return Download(f"{server.url}/{file}", **keys)


def contents(download):
    folder = fetch(download, lambda *_: None).folder
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def refusal(download):
    with pytest.raises(NotFetchedError) as caught:
        contents(download)
    with pytest.raises(NotFetchedError):
        find(download)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def break_off(server, download):
    server.faults = ["cut", 404]
    refusal(download)
    server.requests.clear()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members):
    """A member whose content is text is a link to there."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def as_parquet(content):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"line": content.split()}), buffer)
    return buffer.getvalue()


def test_file_is_fetched_once_and_lies_alone_in_its_folder(server):
    download, seen = published(server, sha256=SUM.upper()), []
    with pytest.raises(NotFetchedError, match="not fetched yet"):
        find(download)
    fetched = fetch(download, lambda *progress: seen.append(progress))
    assert (fetched.name, fetched.sha256, find(download)) == ("rows.csv", SUM, fetched)
    assert (seen[0], seen[-1]) == (("rows.csv", 0, len(ROWS)), ("rows.csv", len(ROWS), len(ROWS)))
    assert contents(published(server, name="rows.csv")) == {"rows.csv": ROWS}
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("faults", "ranges"),
    [
        (["redirect"], [None, None]),
        ([503, "hang up"], [None, None, None]),
        (["cut"], [None, HALF]),
        (["cut", "redirect"], [None, HALF, HALF]),
        (["stall"], [None, HALF]),
        (["cut", 416], [None, HALF, None]),
        (["chunked"], [None]),
        (["chunked, cut"], [None, HALF]),
        (["compress"], [None]),
    ],
)
def test_passing_fault_is_overcome(server, monkeypatch, faults, ranges):
    monkeypatch.setattr(transfer, "STALL_SECONDS", 2 if "stall" in faults else 30)
    server.faults = list(faults)
    assert contents(published(server)) == {"rows.csv": ROWS}
    assert server.ranges == ranges


def test_tries_run_out_only_without_progress(server):
    server.faults = ["cut"] * 8
    assert contents(published(server)) == {"rows.csv": ROWS}
    server.faults = [503] * 8
    assert "503 Service Unavailable, in each of 3 tries" in refusal(published(server, "more.csv"))


def test_missing_file_or_network_fails_without_a_pause(server, monkeypatch):
    monkeypatch.setattr(transfer, "PAUSES", (20,))
    started = time.monotonic()
    assert "answered 404" in refusal(published(server, "absent.csv"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        message = refusal(Download(f"http://127.0.0.1:{deaf.getsockname()[1]}/rows.csv"))
    assert "cannot be reached (Connection refused)" in message
    assert "BOOSTWATCH_MIRROR" in message
    assert time.monotonic() - started < 20


def test_endless_redirects_are_named(server):
    server.faults = ["redirect"] * 40
    assert "redirects" in refusal(published(server))


@pytest.mark.parametrize(
    ("habit", "sha256", "ranges"),
    [
        ({}, None, [HALF]),
        ({"obeys_range": False}, None, [HALF]),
        ({"sends_etag": False}, SUM, [HALF]),
        ({"sends_etag": False}, None, [None]),
    ],
)
def test_later_command_continues_where_that_is_safe(server, habit, sha256, ranges):
    vars(server).update(habit)
    break_off(server, download := published(server, sha256=sha256))
    assert contents(download) == {"rows.csv": ROWS}
    assert server.ranges == ranges


@pytest.mark.parametrize(
    ("habit", "sha256"),
    [({}, None), ({"obeys_if_range": False}, None), ({"sends_etag": False}, SUM)],
)
def test_two_versions_are_never_joined(server, habit, sha256):
    vars(server).update(habit, files={"rows.csv": OTHER})
    break_off(server, download := published(server, sha256=sha256))
    server.files["rows.csv"] = ROWS
    assert contents(download) == {"rows.csv": ROWS}


def test_gzip_file_that_is_called_encoded_keeps_its_bytes(server):
    server.files["rows.csv.gz"], server.faults = gzip.compress(ROWS), ["call it encoded"]
    assert contents(published(server, "rows.csv.gz")) == {"rows.csv.gz": gzip.compress(ROWS)}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (ERROR_PAGE, "is a web page"),
        (b'<?xml version="1.0"?>\n<Error>\n</Error>', "server's message"),
        (b'{\n  "error": "quota"\n}', "server's message"),
        (b"Rate limit exceeded\n", "one line of text: 'Rate limit exceeded'"),
        (b"", "is empty"),
        ("no length, cut", "may be cut short"),
    ],
)
def test_what_is_not_the_data_is_never_pinned(server, fault, cause):
    server.faults = [fault]
    assert cause in refusal(published(server))
    assert contents(published(server)) == {"rows.csv": ROWS}


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.gz", gzip.compress),
        ("a.bz2", bz2.compress),
        ("a.xz", lzma.compress),
        ("a.zst", lambda content: pyarrow.compress(content, "zstd", asbytes=True)),
        ("a.zip", lambda content: zipped({"a.csv": content})),
        ("a.parquet", as_parquet),
    ],
)
def test_format_shows_whether_a_file_is_whole(server, name, pack):
    server.files[name] = whole = pack(ROWS)
    server.faults = [whole[:-20], ROWS, "no length"]
    assert "cut short" in refusal(published(server, name))
    assert "cannot be used" in refusal(published(server, name))
    assert contents(published(server, name)) == {name: whole}


def test_wrong_sum_is_refused_and_the_right_one_needs_no_length(server):
    server.faults = [OTHER, ERROR_PAGE, "no length"]
    assert f"not the {SUM} that the entry gives" in refusal(published(server, sha256=SUM))
    assert "is a web page" in refusal(published(server, sha256=SUM))
    assert contents(published(server, sha256=SUM)) == {"rows.csv": ROWS}


def test_pin_outlives_the_file_until_it_is_dropped(server):
    contents(download := published(server))
    server.files["rows.csv"] = OTHER
    assert clear(None, pins_too=False) == len(ROWS)
    assert re.search(f"not the {SUM} that was pinned.*clean --pins", refusal(download))
    clear([Shelf(download)], pins_too=True)
    assert contents(download) == {"rows.csv": OTHER}


def test_damaged_copy_is_found_and_replaced(server):
    contents(download := published(server))
    (find(download).folder / "rows.csv").write_bytes(OTHER)
    for check in (find, verify):
        with pytest.raises(NotFetchedError, match=f"not the {SUM}"):
            check(download)
    assert (contents(download), verify(download)) == ({"rows.csv": ROWS}, SUM)


def test_second_process_waits_and_sees_no_half_file(server):
    download, server.faults = published(server), ["stall"]
    script = (
        "from boostwatch.data.downloads import Download, fetch\n"
        f"fetch(Download({download.url!r}), lambda *_: None)"
    )
    first = subprocess.Popen([sys.executable, "-c", script])
    try:
        wait_until(Shelf(download).partial_bytes, seconds=30)
        with pytest.raises(NotFetchedError, match="not fetched yet"):
            find(download)
        assert fetch(download, lambda *_: server.released.set()).sha256 == SUM
    finally:
        server.released.set()
        code = finish(first).code
    assert (code, len(server.requests)) == (0, 1)


def test_full_disk_is_named_before_or_while_writing(server, cache, monkeypatch):
    download = published(server)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
        assert f"in {cache}: No space left on device for 12.6 KiB" in refusal(download)

    def fill_up(*_):
        raise OSError(28, "No space left on device")

    with pytest.raises(NotFetchedError, match=r"No space left.*BOOSTWATCH_CACHE"):
        fetch(download, fill_up)
    assert contents(download) == {"rows.csv": ROWS}


def test_mirror_folder_replaces_the_publisher(server, tmp_path, monkeypatch):
    monkeypatch.setenv("BOOSTWATCH_MIRROR", str(tmp_path))
    download = published(server, sha256=SUM)
    assert f"from {tmp_path / 'rows.csv'}: No such file" in refusal(download)
    (tmp_path / "rows.csv").write_bytes(OTHER)
    assert "good copy in the mirror" in refusal(download)
    (tmp_path / "rows.csv").write_bytes(ROWS)
    assert (contents(download), server.requests) == ({"rows.csv": ROWS}, [])


def test_mirror_url_serves_files_by_name_and_its_password_is_not_shown(server, monkeypatch):
    monkeypatch.setenv("BOOSTWATCH_MIRROR", server.url.replace("//", "//me:secret@") + "/base/")
    download = published(server, "page", name="my #1.csv", by_hand="Sign in")
    assert f"from {server.url}/base/my%20%231.csv: the server answered 404" in refusal(download)
    server.files["my #1.csv"] = ROWS
    assert contents(download) == {"my #1.csv": ROWS}


def test_file_put_there_by_hand_is_pinned_and_never_deleted(server):
    download = published(server, "page", name="rows.csv", by_hand="Sign in, and take rows.csv.")
    message = refusal(download)
    assert f"Open {download.url} in a browser. Sign in, and take rows.csv. Put" in message
    place = Path(message.rpartition("Put the file at ")[2])
    place.write_bytes(ERROR_PAGE)
    assert ("is a web page" in refusal(download), place.exists()) == (True, True)
    place.write_bytes(ROWS)
    assert find(download) == (place.parent, "rows.csv", SUM)
    place.write_bytes(OTHER)
    assert "that was pinned" in refusal(download)
    clear(None, pins_too=True)
    assert (contents(download), server.requests) == ({"rows.csv": OTHER}, [])


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tar.gz", tarred)])
def test_archive_is_unpacked(server, name, pack):
    members = {"top/train.csv": ROWS, "test.csv": OTHER}
    server.files[name] = pack(members)
    assert contents(published(server, name)) == {name: server.files[name]}
    with pytest.raises(NotFetchedError, match="not unpacked yet"):
        find(published(server, name, unpack=True))
    assert contents(published(server, name, unpack=True)) == members
    assert len(server.requests) == 1


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize("way_out", ["../../../../escaped", "{top}/escaped"])
def test_archive_cannot_write_outside_its_folder(server, tmp_path, pack, way_out):
    server.files["a"] = pack({"fine.csv": ROWS * 2, way_out.format(top=tmp_path): ROWS})
    assert "outside its folder" in refusal(published(server, "a", unpack=True))
    assert [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size] == []


def test_link_or_what_is_no_archive_is_refused_and_not_pinned(server, tmp_path):
    download = published(server, "a.tgz", unpack=True)
    server.faults = [tarred({"door": str(tmp_path), "door/escaped": ROWS}), gzip.compress(ROWS)]
    assert "is a link" in refusal(download)
    assert "neither a zip nor a tar" in refusal(download)
    assert (Shelf(download).expected_sum(), (tmp_path / "escaped").exists()) == (None, False)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_is_silent_until_there_is_some(is_terminal):
    console = Console(file=io.StringIO(), force_terminal=is_terminal, width=80, _environ={})
    with showing_transfers(console) as watch:
        assert console.file.getvalue() == ""
        for done in range(1001):
            watch("[bold]a.csv", done * 2**20, 1000 * 2**20)
    output = console.file.getvalue()
    assert output.startswith("Fetching [bold]a.csv (0.977 GiB)\n")
    assert ("/1,000.0 MiB" in output) if is_terminal else (output.count("\n") == 1)


def test_importing_downloads_loads_no_http_library():
    script = "import sys, boostwatch.reporting.transfers; sys.exit('requests' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
