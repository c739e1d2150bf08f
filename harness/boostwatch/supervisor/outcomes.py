"""Names how a worker ended, and finds the line that tells why."""

import re
import signal
import tempfile

import msgspec

from boostwatch.redacting import without_secrets
from boostwatch.spec.cases import Engine
from boostwatch.spec.records import Outcome, Phase, Problem
from boostwatch.units import parse_bytes
from boostwatch.worker.protocol import Raised

ABSURD_BYTES = 2**48
"""More than a process can address, so a size that has wrapped around rather than a need."""
_LOG_CHARACTERS = 4000
_CAUSE_CHARACTERS = 400

_REQUESTED = re.compile(
    r"(?:requested memory|requested|allocat(?:e|ing|ion of))\s*:?\s*"
    r"(\d[\d,]*(?:\.\d*)?(?:e\+?\d\d?)?)\s*([KMGTPEZY]i?B|B)?",
    re.IGNORECASE,
)
_OVERFLOWED = re.compile(
    r"length_error|bad_array_new_length|larger than max_size\(\)"
    r"|vector::(_M_(?!range_check)\w+|reserve)"
    r"|array is too big|Maximum allowed (dimension|size) exceeded|^OverflowError"
    r"|negative dimensions are not allowed",
    re.MULTILINE,
)
_DEVICE_FULL = re.compile(
    r"cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY|OutOfMemoryError|Out of memory allocating"
    r"|Memory allocation error on worker|rmm::(out_of_memory|bad_alloc)|out_of_memory: (CUDA|RMM)"
    r"|\b(cuda|gpu|thrust).*out of memory",
    re.IGNORECASE,
)
_HOST_FULL = re.compile(
    r"\bMemoryError|bad_alloc|bad_malloc|Cannot allocate memory|[Oo]ut of memory"
)
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded|FileStream.Write incomplete")
_BAD_PARAMETER = re.compile(
    r"Invalid Parameter format|for Parameter \w+ (should|exceed)|valid values are"
    r"|Unknown (objective|metric|gbm|tree updater|linear updater)|Some trailing characters"
    r"|[Ll]abels? must be"
)
_SOURCE_PREFIX = re.compile(r"\[\d\d:\d\d:\d\d\] (\S+:\d+: )?")
# Python's and XGBoost's stack dumps, and warnings, say where rather than what.
_NOISE = re.compile(
    r"\s*(File \"|Binary file|\[bt\]|Stack trace|Fatal Python|(Current )?[Tt]hread |Extension mod"
    r"|Traceback |\[[\d:]+\] Task .* got rank|<|\^|warnings\.warn|$)|.*(Warning|WARNING):"
)
_WARNING_SOURCE = re.compile(r"^\S+:\d+: \w*Warning: .*\n+  .*", re.MULTILINE)
_AFTER_FRAMES = re.compile(r"\n+(Current thread's C stack trace.*(\n  .*)*|Extension modules: .*)")
_OWN_THREAD = "Current thread 0x"
_FRAME = re.compile(r'File "(?:.*/)?(.*?/.*?)", line (\d+) in (\S+)')


def from_exception(raised: Raised, phase: Phase) -> Problem:
    cause = f"{raised.types[0]}: {_telling_text(raised.message)}".removesuffix(": ")
    said = "\n".join([*raised.types, raised.message.partition("Stack trace:")[0]])
    if _DISK_FULL.search(said):
        return _full_disk(phase, raised.traceback)
    outcome = memory_outcome(said) or "error"
    blame = Problem.blame_in(phase)
    if outcome == "error" and blame == "xgboost" and _BAD_PARAMETER.search(said):
        blame = "suite"
    if raised.place:
        # Even from inside XGBoost it may be a wrong call. Only another build can show otherwise.
        blame, cause = "suite" if outcome == "error" else "xgboost", f"{cause} ({raised.place})"
    return Problem(outcome, blame, cause, phase, _tail(raised.traceback))


def from_refusal(problem: Problem) -> Problem:
    return msgspec.structs.replace(
        problem, cause=without_secrets(problem.cause), log=_tail(problem.log)
    )


def from_exit(code: int, log: str, phase: Phase, kernel_ran_out: bool) -> Problem:
    """For a process that died without a word. A negative code is a signal."""
    if code == -signal.SIGKILL:
        if kernel_ran_out:
            return ended("host_oom", "killed by the kernel for lack of memory", phase, log)
        return ended("crash", "killed by SIGKILL, and not for lack of memory", phase, log)
    names = {member.value: member.name for member in signal.Signals}
    cause = f"exited with code {code}"
    if code < 0:
        cause = f"{names.get(-code, 'signal')} ({signal.strsignal(-code)})"
    # An uncaught C++ exception explains itself from this line on.
    _, marker, thrown = log.rpartition("terminate called")
    before_dump = log.partition("Fatal Python")[0]  # a second thread's signal can cut that short
    before_dump = _WARNING_SOURCE.sub("", before_dump)
    lines = [line for line in before_dump.splitlines() if not _NOISE.match(line)]
    last_words = marker + thrown.partition("Fatal Python")[0] if marker else "".join(lines[-1:])
    if _DISK_FULL.search(last_words):
        return _full_disk(phase, log)
    outcome = None if code == -signal.SIGSEGV else memory_outcome(last_words)
    cause += _position(log) + (f": {_telling_text(last_words)}" if last_words else "")
    return ended(outcome or "crash", cause, phase, log)


def with_refusal(problem: Problem, size: int) -> Problem:
    """Adds what the driver was asked for, which CUDA's own error leaves out."""
    if not size or problem.outcome not in ("device_oom", "overflow"):
        return problem
    return msgspec.structs.replace(
        problem,
        outcome="overflow" if size >= ABSURD_BYTES else problem.outcome,
        cause=f"{problem.cause}; the driver refused {size:,} bytes",
    )


def from_timeout(limit: float, log: str, phase: Phase) -> Problem:
    return ended(
        "hang", f"still running after the timeout of {limit:g} s{_position(log)}", phase, log
    )


def from_stuck_workers(hang: Problem, log: str, engine: Engine) -> Problem:
    """The driver only waits, so its position is replaced by the workers'."""
    dumps = log.split(_OWN_THREAD)
    frames = (next((f for f in _FRAME.findall(d) if _is_working(f[0])), None) for d in dumps)
    places = sorted({f"{frame[2]} ({frame[0]}:{frame[1]})" for frame in frames if frame})
    cause = f"{hang.cause.partition(' in ')[0]}: the {engine.title()} workers are stuck"
    cause += f" in {', '.join(places)}" if places else ""
    return msgspec.structs.replace(hang, cause=cause, log=_tail(log))


def _is_working(file: str) -> bool:
    return file.startswith("xgboost/") and not file.endswith("tracker.py")


def ended(outcome: Outcome, cause: str, phase: Phase, log: str) -> Problem:
    return Problem(outcome, Problem.blame_in(phase), cause, phase, _tail(log))


def _full_disk(phase: Phase, log: str) -> Problem:
    cause = f"the disk is full: make room in {tempfile.gettempdir()}, or set TMPDIR to another"
    return Problem("error", "machine", cause, phase, _tail(log))


def without_padding(log: str) -> str:
    """Python ends a crash's dump with long lists, which would crowd out its frames."""
    return _AFTER_FRAMES.sub("", log)


def _tail(log: str) -> str:
    """Secrets go first, as half of one would not be found."""
    return without_secrets(without_padding(log))[-_LOG_CHARACTERS:]


def memory_outcome(said: str) -> Outcome | None:
    sizes = [parse_bytes(*found) for found in _REQUESTED.findall(said)]
    if _OVERFLOWED.search(said) or any(size >= ABSURD_BYTES for size in sizes):
        return "overflow"
    if _DEVICE_FULL.search(said):
        return "device_oom"
    return "host_oom" if _HOST_FULL.search(said) else None


def _telling_text(message: str) -> str:
    """The first line, or the first few where the point comes later, as a requested size does."""
    said = without_secrets(message.partition("Stack trace:")[0])
    lines = _SOURCE_PREFIX.sub("", said).splitlines()
    first, *rest = [line.strip(" -") for line in lines if line.strip()] or [""]
    if first.endswith(":"):
        first, rest = " ".join([first, *rest[:1]]), rest[1:]
    points = [line for line in rest if re.search(r"what\(\)|(Free|Requested) memory", line)]
    return "; ".join([first, *points])[:_CAUSE_CHARACTERS]


def _position(log: str) -> str:
    """The innermost Python frame of the last stack dump."""
    frame = _FRAME.search(log.rpartition(_OWN_THREAD)[2])
    return f" in {frame[3]} ({frame[1]}:{frame[2]})" if frame else ""
