"""What this machine has. NVML describes its GPUs without opening CUDA."""

import contextlib
import math
import os
import platform
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
import pynvml

from boostwatch.errors import CannotMeasureError
from boostwatch.spec.records import Gpu, Machine

# Only these are recorded: any other name, even with the same prefix, may be a secret's.
_PERFORMANCE_VARIABLES = re.compile(
    r"OMP_(NUM_THREADS|THREAD_LIMIT|PROC_BIND|PLACES|WAIT_POLICY|SCHEDULE|DYNAMIC|STACKSIZE"
    r"|NESTED|MAX_ACTIVE_LEVELS)|GOMP_(CPU_AFFINITY|SPINCOUNT|STACKSIZE)"
    r"|KMP_(AFFINITY|BLOCKTIME|LIBRARY|HW_SUBSET)"
    r"|MALLOC_(ARENA_(MAX|TEST)|CONF|(TRIM_THRESHOLD|MMAP_THRESHOLD|MMAP_MAX|TOP_PAD|PERTURB|CHECK)_)"
    r"|CUDA_(VISIBLE_DEVICES|LAUNCH_BLOCKING|MODULE_LOADING)|LD_PRELOAD"
)


def describe_machine() -> Machine:
    gpus: tuple[Gpu, ...] = ()
    driver = cuda = None
    if nvml_problem() is None:
        version = pynvml.nvmlSystemGetCudaDriverVersion()
        cuda = f"{version // 1000}.{version % 1000 // 10}"
        driver, gpus = pynvml.nvmlSystemGetDriverVersion(), tuple(_visible_gpus())
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    limits = [*_cgroup_numbers("memory.max"), *_cgroup_numbers("memory.limit_in_bytes")]
    return Machine(
        host=platform.node(),
        system=platform.platform(),
        cpu=model[1] if model else platform.machine(),
        cores=min([len(os.sched_getaffinity(0)), *_cpu_quotas()]),
        memory=min([psutil.virtual_memory().total, *(limit[0] for limit in limits)]),
        gpus=gpus,
        driver=driver,
        cuda=cuda,
    )


def nvml_problem() -> str | None:
    """Why there is no NVIDIA driver to ask. A driver that is there but broken is an error."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        if error.value in (
            pynvml.NVML_ERROR_LIBRARY_NOT_FOUND,
            pynvml.NVML_ERROR_DRIVER_NOT_LOADED,
        ):
            return str(error)
        if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
            return str(error)
        raise CannotMeasureError(
            f"The NVIDIA driver does not answer: {error}. "
            'Mend it, or set CUDA_VISIBLE_DEVICES="" to measure the CPU.'
        ) from error
    return None


def default_threads(machine: Machine) -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(asked) or machine.cores, machine.cores) if asked.isdecimal() else machine.cores


def performance_environment() -> dict[str, str]:
    return {k: v for k, v in sorted(os.environ.items()) if _PERFORMANCE_VARIABLES.fullmatch(k)}


def processes_on(gpu: Gpu) -> int:
    """A count, as NVML's process ids mean nothing inside a container."""
    with contextlib.suppress(pynvml.NVMLError):
        return len(pynvml.nvmlDeviceGetComputeRunningProcesses(_handle(gpu)))
    return 0


def bytes_used(gpu: Gpu) -> int:
    return int(pynvml.nvmlDeviceGetMemoryInfo(_handle(gpu)).used)


def joules_used(gpu: Gpu) -> float | None:
    """The GPU's energy counter, if it has one."""
    with contextlib.suppress(pynvml.NVMLError):
        return float(pynvml.nvmlDeviceGetTotalEnergyConsumption(_handle(gpu))) / 1000
    return None


def driver_compiled_in(seconds: float) -> bool:
    """Whether the driver has added machine code to its cache in the last `seconds`."""
    cache = Path(os.environ.get("CUDA_CACHE_PATH", "~/.nv/ComputeCache")).expanduser()
    with contextlib.suppress(OSError):
        return time.time() - (cache / "index").stat().st_mtime < seconds
    return False


def oom_kills() -> int:
    """How many processes the kernel has killed for lack of memory."""
    found = re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


def _handle(gpu: Gpu) -> Any:
    return pynvml.nvmlDeviceGetHandleByUUID(gpu.uuid)


def _visible_gpus() -> Iterator[Gpu]:
    """CUDA_VISIBLE_DEVICES, with numbers as nvidia-smi shows them."""
    try:
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        gpus = [
            Gpu(
                name=pynvml.nvmlDeviceGetName(handle),
                uuid=pynvml.nvmlDeviceGetUUID(handle),
                memory=pynvml.nvmlDeviceGetMemoryInfo(handle).total,
                compute_capability="{}.{}".format(
                    *pynvml.nvmlDeviceGetCudaComputeCapability(handle)
                ),
            )
            for handle in handles
        ]
    except pynvml.NVMLError as error:
        raise CannotMeasureError(f"A GPU does not answer: {error}. See nvidia-smi.") from error
    wanted = os.environ.get("CUDA_VISIBLE_DEVICES")
    if wanted is None:
        yield from gpus
        return
    for word in map(str.strip, wanted.split(",")):
        if word.startswith("MIG-"):
            raise CannotMeasureError("MIG instances are not supported. Name a whole GPU.")
        named = [
            gpu
            for number, gpu in enumerate(gpus)
            if word == str(number) or (word.startswith("GPU-") and gpu.uuid.startswith(word))
        ]
        if len(named) != 1:
            return  # as CUDA does, at the first entry that names no GPU
        yield named[0]


def _cpu_quotas() -> Iterator[int]:
    version_1 = zip(
        _cgroup_numbers("cpu.cfs_quota_us"), _cgroup_numbers("cpu.cfs_period_us"), strict=False
    )
    for quota, period in [*_cgroup_numbers("cpu.max"), *(q + p for q, p in version_1)]:
        if quota > 0:
            yield math.ceil(quota / period)


def _cgroup_numbers(file_name: str) -> Iterator[list[int]]:
    """The numbers in that file, for each control group that limits this process."""
    controller = file_name.partition(".")[0]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                    text = Path("/sys/fs/cgroup", controllers, folder, file_name).read_text()
                    yield [int(word) for word in text.split()]
