"""Kills, starves and damages the real command line, and counts the trials that end well.

    python selfbench/faults.py cpu|cuda KILLS [GROUP]...

On the CPU it needs `unshare -rm`, as the disks that it fills are small ones of its own. On a GPU
it only kills runs, while they have CUDA open.
"""

import contextlib
import functools
import http.server
import itertools
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from boostwatch import machine
from boostwatch.spec.findings import Bout, Comparison
from boostwatch.store import Store
from boostwatch.worker.linux import adopt_orphans
from injection import inject, layer_code, make_wheel
from trials import OWN_MOUNTS, boostwatch, check_nothing_is_left, counts, finish, soon, start, trial

RANDOM = random.Random(8)
SIGNALS = signal.SIGKILL, signal.SIGTERM, signal.SIGINT
SECRET = "made-up-7c1d94e2"
REMEDY = re.compile(r"[Mm]ake (room|some)|Mend that")
BENCH = (
    "[defaults]\ndataset = 'binary'\nrows = 2000\ncols = 8\nrounds = 3\nthreads = 1\n"
    "device = 'cpu'\nsamples = 1\n"
    "thresholds = { time = '9999%', memory = '9999%', leak = '9999%' }\n"
    "[[bench]]\nname = 'a'\n"
)
SUITES = {
    "one": "",
    "loose": "thresholds = { time = '9999%', memory = '9999%', leak = '9999%', loss = '9999%' }",
    "local": f"seed = {[*range(8)]}",
    "dask": "devices = 2\nseed = [0, 1, 2]",
    "file": "dataset = { path = 'rows.csv', label = 'y' }\nseed = [0, 1]",
    "pages": "matrix = 'external'\nrows = 50_000\ndevices = [1, 2]",
    "cuda": "device = 'cuda'\n[[bench]]\nname = 'long'\ndevice = 'cuda'\nseed = 1\nsamples = 9999",
}
WHEEL = "xgboost-9.0-py3-none-any.whl"
RUN, INSTALL = "run ../local.toml", f"run ../one.toml --xgboost ../{WHEEL}"
COMPARE = "compare installed installed --suite ../loose.toml"
PUBLISH, CONVERT = "publish --results ../history", "data show ../rows.csv --label y"
DAMAGE = {
    "cut": lambda content, at: content[:at],
    "flipped": lambda content, at: content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :],
    "zeroed": lambda content, at: bytes(len(content)),
    "emptied": lambda content, at: b"",
}


def check_announced_are_stored(errors):
    runs = Store(Path("results"), (damage := []).append).runs(bool)
    stored = {record.case.label for run in runs for record in run.records.values()}
    announced = set(re.findall(r"^\[\d+/\d+\] (.*): ok", errors, re.MULTILINE))
    assert announced <= stored, f"lost: {announced - stored}"
    assert not damage, damage
    return len(stored)


def check_stored_are_reported(command, ended):
    store = Store(Path("results"), print)
    cases = json.loads(ended.output)["cases"] if ended.output else []
    if command == COMPARE:
        stored = sum(len(bouts) for _, bouts in store.read(Comparison, Bout, bool))
        reported = sum(case["bouts"] for case in cases if case["side"] == "head")
    else:
        stored, reported = sum(len(run.records) for run in store.runs(bool)), len(cases)
    assert stored == reported, f"{stored} stored and {reported} reported: {ended.errors[-500:]}"


def files_in(folder):
    paths = filter(Path.is_file, Path(folder).rglob("*"))
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def exported():
    shutil.rmtree("out", ignore_errors=True)
    boostwatch("data export ../rows.csv out --label y")
    return files_in("out")


def drafts():
    return list(Path().glob("cache/*/*.draft"))


def kill(command, ending, delay, has_begun=lambda: True):
    """`delay` seconds after it has begun. None if it had ended by then."""
    process, streams = start(command)
    for pause in (delay, 0):
        soon(lambda: process.poll() is not None or has_begun(), 120)
        time.sleep(pause)
    if process.poll() is None:
        os.killpg(process.pid, ending)
    ended = finish(process, streams, -ending, 130, 0)
    check_nothing_is_left()
    return ended if ended.code else None


def kill_on_the_cpu(kills):
    def seconds_of(command, has_begun):
        with trial("unhindered", command):
            process, streams = start(command)
            soon(has_begun, 120)
            began = time.monotonic()
            soon(lambda: process.poll() is not None or not has_begun(), 300)
            seconds = time.monotonic() - began
            finish(process, streams, 0)
        return seconds

    always, rows = lambda: True, None
    targets = {
        "run": (RUN, always),
        "run on Dask": ("run ../dask.toml", always),
        "compare": (COMPARE, always),
        "publish": (PUBLISH, always),
        "converting a file": (CONVERT, drafts),
        "installing a wheel": (INSTALL, drafts),
    }
    spans = {name: seconds_of(*target) for name, target in targets.items()}
    with trial("unhindered", "export"):
        rows = exported()
    plan = itertools.cycle(itertools.product(SIGNALS, targets))
    for ending, name in itertools.islice(plan, kills):
        (command, has_begun), delay = targets[name], RANDOM.uniform(0, spans[name])
        with trial(f"killed: {name}", f"{ending.name} after {delay:.2f} s"):
            while not (ended := kill(command, ending, delay, has_begun)):
                delay = RANDOM.uniform(0, delay)
                for folder in ("results", "cache"):
                    shutil.rmtree(folder, ignore_errors=True)
            stored = check_announced_are_stored(ended.errors)
            if command == CONVERT:
                assert exported() == rows, "the rows differ"
            elif command.startswith("run"):
                errors = boostwatch(f"{command} --resume").errors
                assert not stored or f"Resuming: {stored} of" in errors, errors
            else:
                boostwatch(command)
            assert not drafts(), drafts()


def interrupt(times):
    """Just after a write, when there is most to get wrong."""

    def lines():
        return sum(path.read_bytes().count(b"\n") for path in Path().glob("results/*.jsonl"))

    plan = itertools.cycle(itertools.product(SIGNALS[1:], [(RUN, 10), (COMPARE, 2)]))
    for ending, (command, most) in itertools.islice(plan, times):
        written, delay = RANDOM.randint(1, most), RANDOM.choice([0, RANDOM.uniform(0, 0.2)])
        with trial("interrupted", f"{command}: {ending.name} {delay:.2f} s after line {written}"):
            words = f"{command} --json --report report.xml"
            if ended := kill(words, ending, delay, lambda n=written: lines() >= n):
                check_stored_are_reported(command, ended)


def kill_on_the_gpu(kills):
    """Each run resumes the last, as starting takes most of the time."""
    gpu, command = machine.describe_machine().gpus[0], "run ../cuda.toml --resume"
    idle, group = machine.bytes_used(gpu) + 2**26, "killed: run with CUDA open"
    with trial("resumed on the GPU", command):
        for ending in itertools.islice(itertools.cycle(SIGNALS), kills):
            counts[group]["tried"] += 1
            delay = RANDOM.uniform(0, 1)
            ended = kill(command, ending, delay, lambda: machine.bytes_used(gpu) > idle)
            assert ended, "it ended by itself"
            assert soon(lambda: machine.bytes_used(gpu) <= idle), "GPU memory is left"
            check_announced_are_stored(ended.errors)
            counts[group]["well"] += 1
        boostwatch(f"{command} --samples 1")


@contextlib.contextmanager
def mounted(folder, *how):
    Path(folder).mkdir(exist_ok=True)
    subprocess.run(["mount", *how, folder], check=True)
    try:
        yield lambda options: subprocess.run(["mount", "-o", options, folder], check=True)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill_disks():
    for folder, command, rooms in [
        ("results", RUN, [0, 4, 12]),
        ("results", COMPARE, [0]),
        ("cache", CONVERT, [0, 1000]),
        ("cache", INSTALL, [0, 1000]),
        ("tmp", INSTALL, [100]),
        ("tmp", "run ../pages.toml", [100]),
        ("tmp", PUBLISH, [8, 300]),
        ("html", PUBLISH, [0, 300]),
        ("out", "run ../one.toml --report out/report.html", [0]),
    ]:
        for room in rooms:
            name = f"{room} KiB in {folder} for {command}"
            with trial("full disk", name), mounted(folder, "-t", "tmpfs", "none") as mount:
                if folder == "html":
                    boostwatch(command)
                if not room:  # a size of 0 is no limit
                    Path(folder, "filler").write_text("x")
                mount(f"remount,size={shutil.disk_usage(folder).used + room * 1024}")
                before, ended = files_in("html"), boostwatch(command, 3)
                assert REMEDY.search(ended.errors + ended.output), ended
                assert files_in("html") == before, "the earlier dashboard is damaged"
                check_announced_are_stored(ended.errors)
                check_nothing_is_left()
                mount("remount,size=1g")
                boostwatch(command + " --resume" * command.startswith("run"))
    for command, code in [(RUN, 3), (COMPARE, 3), ("accept --reason x", 3), ("publish", 0)]:
        with trial("read-only results", command):
            shutil.copytree("../history", "results")
            with mounted("results", "--bind", "-o", "ro", "results"):
                assert not code or REMEDY.search(boostwatch(command, code).errors)
                assert code or boostwatch(command)


def damage(path, how):
    content = path.read_bytes()
    if how == "deleted":
        path.unlink()
    else:
        path.write_bytes(DAMAGE[how](content, RANDOM.randrange(len(content) - 1)))


def damage_files():
    """The history ends in a regression, which no damage may turn into a pass."""
    worse = "run ../one.toml --xgboost ../worse"
    for kind, how in itertools.product(["run", "judgement"], DAMAGE):
        with trial("damaged result", f"{kind} {how}"):
            damage(
                path := max(shutil.copytree("../history", Path("results")).glob(f"*.{kind}.*")), how
            )
            ended = boostwatch("report", 1, 3)
            assert path.name in ended.errors or "--resume" in ended.output, ended
            boostwatch("publish")
            boostwatch(worse, 1)
    with trial("unhindered", "summaries"):
        shutil.copytree("../history", "results")
        boostwatch(worse, 1)
        shutil.copytree("cache/summaries", "../summaries")
    for how in DAMAGE:
        with trial("damaged summaries", how):
            shutil.copytree("../history", "results")
            for path in shutil.copytree("../summaries", Path("cache/summaries")).iterdir():
                damage(path, how)
            boostwatch(worse, 1)
    for name, how in itertools.product(["rows.arrow", "layout.json"], [*DAMAGE, "deleted"]):
        with trial("damaged dataset", f"{name} {how}"):
            rows = exported()
            damage(*Path().glob(f"cache/datasets/*/{name}"), how)
            assert exported() == rows, "the rows differ"


def damage_builds():
    for name, how in itertools.product(["__init__.py", "*/__init__.*.pyc"], [*DAMAGE, "deleted"]):
        with trial("damaged build", f"{name} {how}"):
            first = json.loads(boostwatch(f"{INSTALL} --json").output)["runs"][0]["build"]
            damage(*Path().glob(f"cache/builds/xgboost-9*/xgboost/{name}"), how)
            again = boostwatch(f"{INSTALL} --json")
            assert "Installing" in again.errors, "the damage was not noticed"
            assert json.loads(again.output)["runs"][0]["build"] == first


def run_two_at_once():
    for number in range(3):
        with trial("two at once", f"pair {number}"):
            for command in (f"run ../file.toml --xgboost ../{WHEEL}", "publish"):
                for started in [start(command), start(command)]:
                    finish(*started, 0)
            runs = Store(Path("results"), (damage := []).append).runs(bool)
            assert ([len(run.records) for run in runs], damage) == ([2, 2], [])
            assert not drafts(), drafts()


def pass_limits():
    many, slowest = [*range(1, 999)], 0
    for text in [
        "#" * 2**27,
        f"rows = [{'1,' * 400_000}]",
        f"rows = [{'1,' * 140_000}]",
        f"rows = {many}\ncols = {many}\nseed = {many}",
        f"rows = {many}\ncols = {many}\nseed = {many}\ncombine = 'pairwise'",
        "".join(f"params.p{n} = [1, 2]\n" for n in range(30_000)),
        f"seed = {many}\nparams.text = '{'x' * 900_000}'",
        "[[bench]]\n" * 40_000,
        "[[known_failure]]\n" * 40_000,
        f"rows = {'[' * 99_999}",
        f"params{'.a' * 400_000} = 1",
        f"rows = 0x{'f' * 900_000}",
        "rows = '9^9^9'",
        f"rows = '{'(' * 99}1'",
        f"rows = '{'9*' * 400_000}9'",
        """rows = '__import__("os").mkdir("tmp/evaluated")'""",
    ]:
        with trial("suite beyond a limit", text[:30]):
            Path("suite.toml").write_text(BENCH + text)
            before = sum(os.times()[2:4])
            boostwatch("plan suite.toml", 2)
            slowest = max(slowest, seconds := sum(os.times()[2:4]) - before)
            assert seconds < 1, f"it took {seconds:.2f} s"
    print(f"The slowest refusal of a suite took {slowest:.2f} s of CPU time, with Python's start")


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def plant_secrets():
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Files, directory=Path.cwd())
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, query = f"http://me:{SECRET}@127.0.0.1:{server.server_port}", f"?token={SECRET}"
    names = "GITHUB_TOKEN", "OMP_TOKEN", "MALLOC_SECRET", "KMP_KEY", "CUDA_PASSWORD"
    environment = dict.fromkeys(names, SECRET) | {"no_proxy": "127.0.0.1", "UV_CACHE_DIR": "uv"}
    environment["UV_NO_CONFIG"] = "1"
    telling = "import os; print(dict(os.environ)); raise KeyError(os.environ['GITHUB_TOKEN'])"
    inject(Path("telling"), {None: telling, 1: telling.replace("raise", "os.abort();")})
    Path("checkout/xgboost").mkdir(parents=True)
    Path("checkout/xgboost/__init__.py").write_text(layer_code("9.0"))
    for words in ["init", f"remote add origin {url}/x.git", "add .", "commit -m first"]:
        git = ["git", "-C", "checkout", "-c", "user.name=-x", "-c", "user.email=x@example.invalid"]
        subprocess.run([*git, *words.split()], check=True, capture_output=True)
    for name in ("rows", "absent"):
        download = f"download = [{{ url = '{url}/{name}.csv{query}' }}]"
        keys = f"path = '{name}.csv', label = 'y', task = 'binary', shape = [9999, 8], {download}"
        Path(f"{name}.toml").write_text(f"{BENCH}dataset = [{{ {keys} }}]")
    for command, code, more in [
        ("run ../local.toml --xgboost ../telling", 1, {}),
        (f"run ../one.toml --xgboost {url}/{WHEEL}{query}", 0, {}),
        (f"run ../one.toml --xgboost {url}/absent/{WHEEL}{query}", 3, {}),
        (f"run ../one.toml --xgboost xgboost@git+{url}/x.git", 2, {}),
        ("run ../one.toml --xgboost 9.9", 2, {"UV_DEFAULT_INDEX": f"{url}/absent"}),
        ("run ../one.toml --xgboost ../checkout@HEAD", 0, {}),
        ("run ../one.toml --xgboost ../checkout@absent", 2, {}),
        ("run ../rows.toml", 0, {}),
        ("run ../absent.toml", 3, {}),
        ("run ../rows.toml", 0, {"BOOSTWATCH_MIRROR": url}),
        ("run ../absent.toml", 3, {"BOOSTWATCH_MIRROR": url}),
        (f"run ../dask.toml --scheduler {url.replace('http', 'tcp')}", 2, {}),
    ]:
        with trial("planted secret", command):
            reports = "".join(f" --report report.{end}" for end in ("html", "md", "xml", "csv"))
            said = [boostwatch(f"{command} --json{reports}", code, **environment, **more)]
            for after in ["publish", "repro"] * Path("results").exists():
                said.append(boostwatch(after, 0, 1, 2, 3, **environment))
            found = [path for path, content in files_in(".").items() if SECRET.encode() in content]
            assert not found, found
            assert SECRET not in str(said), "it was printed"
    server.shutdown()


def prepare():
    lines = (f"{n % 2}," + ",".join(str(n * k % 997) for k in range(1, 9)) for n in range(500_000))
    Path("rows.csv").write_text("y,a,b,c,d,e,f,g,h\n" + "\n".join(lines))
    padding = {f"xgboost/padding/m{n}.py": f"x = {[*range(2000)]}" for n in range(200)}
    make_wheel(Path(), "xgboost", "9.0", {"xgboost/__init__.py": layer_code("9.0")} | padding)
    inject(Path("worse"), {None: "booster = proceed(eta=0.01)"})
    with trial("unhindered", "history"):
        boostwatch("run ../one.toml --results ../history")
        boostwatch("run ../one.toml --results ../history --xgboost ../worse", 1)


def main(device, kills, *chosen):
    if device == "cpu" and not os.environ.get(OWN_MOUNTS):
        environment = os.environ | {OWN_MOUNTS: "1"}
        os.execvpe("unshare", ["unshare", "-rm", sys.executable, *sys.argv], environment)
    adopt_orphans()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job passes on none
    os.environ.pop("BOOSTWATCH_MIRROR", None)
    groups = {
        "kills": lambda: kill_on_the_cpu(int(kills)),
        "interrupts": lambda: interrupt(int(kills)),
        "disks": fill_disks,
        "damage": damage_files,
        "builds": damage_builds,
        "pairs": run_two_at_once,
        "limits": pass_limits,
        "secrets": plant_secrets,
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in SUITES.items():
            Path(f"{name}.toml").write_text(BENCH + text)
        if device == "cuda":
            kill_on_the_gpu(int(kills))
        else:
            subprocess.run(["mount", "-t", "tmpfs", "none", "/dev/shm"], check=True)
            prepare()
            for name in chosen or groups:
                groups[name]()
    for group, count in counts.items():
        print(f"{group}: {count['well']} of {count['tried']}")
    return any(count["well"] < count["tried"] for count in counts.values())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
