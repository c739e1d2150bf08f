"""`nox -s bench -- ARGS` is `boostwatch run ARGS`, in an environment that nox sets up."""

import ctypes
import os
import sys
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"
nox.options.sessions = ["lint", "tests"]


def gpu_extras() -> list[str]:
    """The extras for this machine's CUDA driver, if it has a GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    version = ctypes.c_int()
    if driver.cuInit(0) != 0 or driver.cuDriverGetVersion(ctypes.byref(version)) != 0:
        return []
    major = 13 if version.value >= 13_000 else 12
    return [f"cuda{major}", f"rapids{major}"]


def install(session: nox.Session, *extras: str) -> None:
    """Installs only when something has changed, so that later runs need no network."""
    if session.venv_backend == "none" or {"-R", "--no-install"} & set(sys.argv):
        return
    target = f".[{','.join(extras)}]" if extras else "."
    wanted = target + Path("pyproject.toml").read_text() + Path("constraints.txt").read_text()
    stamp = Path(session.virtualenv.location, "installed.txt")
    if not stamp.exists() or stamp.read_text() != wanted:
        # Where Python may not write bytecode, every import would otherwise compile it again.
        session.install("-c", "constraints.txt", "-e", target, env={"UV_COMPILE_BYTECODE": "1"})
        stamp.write_text(wanted)


def become(session: nox.Session, command: str) -> None:
    install(session, *gpu_extras())
    if "--install-only" in sys.argv:
        return
    # boostwatch takes nox's place, so that its exit code and signals pass unchanged.
    os.chdir(session.invoked_from)
    python = sys.executable if session.venv_backend == "none" else f"{session.bin}/python"
    os.execv(python, [python, "-m", "boostwatch", command, *session.posargs])


@nox.session
def bench(session: nox.Session) -> None:
    """Measure XGBoost, on the GPU where there is one. No session can follow it."""
    become(session, "run")


@nox.session
def nightly(session: nox.Session) -> None:
    """Measure within a budget, gate, bisect and publish. No session can follow it."""
    become(session, "nightly")


@nox.session
def selfbench(session: nox.Session) -> None:
    """Time the harness's own hot paths, beside the last such run."""
    install(session, "selfbench")
    saved = ["--benchmark-compare"] if Path(".benchmarks").exists() else []
    options = "--benchmark-autosave", *saved, *session.posargs
    session.run("python", "-m", "pytest", "selfbench/test_hot_paths.py", *options)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests, with those for a GPU where there is one."""
    extras = gpu_extras()
    install(session, "test", *extras, *["ray"] * ("slow" in session.posargs))
    in_parallel = [] if extras else ["-n", "2", "--dist", "loadfile"]
    keep_bytecode = {"PYTHONDONTWRITEBYTECODE": None}  # the tests start hundreds of interpreters
    session.run("python", "-m", "pytest", *in_parallel, *session.posargs, env=keep_bytecode)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and the directions of imports."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports", "--no-cache", "--no-logo")
    session.run("mypy")
