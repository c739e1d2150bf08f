"""What a Ray cluster that the user has started is made of. Ray is imported only to ask."""

import importlib.util
import re
import socket

from msgspec import structs

from boostwatch.errors import BadInputError, CannotMeasureError
from boostwatch.machine import describe_machine
from boostwatch.spec.records import Machine
from boostwatch.worker.needs import INSTALL_RAY

SCHEDULER_LOST = "the Ray cluster was lost"
_CONNECT_SECONDS = 5
_DESCRIBE_SECONDS = 60


def describe_workers(address: str) -> tuple[Machine, ...]:
    """One for each GPU, with its share of the node's CPUs. Without GPUs, one for each CPU."""
    if not re.fullmatch(r"[^/\s]+:\d{1,5}", address):
        raise BadInputError(f"--scheduler {address}: for Ray, write the head node's HOST:PORT.")
    if not importlib.util.find_spec("ray"):
        raise CannotMeasureError(f"ray is not installed: {INSTALL_RAY}")
    if is_lost(address):  # Ray would keep trying for minutes
        raise CannotMeasureError(f"No Ray cluster answers at {address}")
    nodes = _nodes(address)
    kind = "GPU" if any(resources.get("GPU") for resources, _ in nodes) else "CPU"
    workers = tuple(
        structs.replace(
            machine,
            cores=max(int(resources.get("CPU", 0) / resources[kind]), 1),
            gpus=machine.gpus[number : number + 1] if kind == "GPU" else (),
        )
        for resources, machine in nodes
        for number in range(int(resources.get(kind, 0)))
    )
    if not workers:
        raise CannotMeasureError(f"The Ray cluster at {address} has no CPUs")
    return workers


def is_lost(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (OSError, OverflowError):
        return True
    return False


def _nodes(address: str) -> list[tuple[dict[str, float], Machine]]:
    import ray

    from boostwatch.engines.ray_settings import connect

    try:
        connect(address)
        nodes = sorted((n for n in ray.nodes() if n["Alive"]), key=lambda n: n["NodeName"])
        describe = ray.remote(num_cpus=0)(describe_machine)
        asked = [
            describe.options(label_selector={"ray.io/node-id": node["NodeID"]}).remote()
            for node in nodes
        ]
        machines = ray.get(asked, timeout=_DESCRIBE_SECONDS)
    except Exception as error:
        raise CannotMeasureError(
            f"The Ray cluster at {address} cannot be used. Run boostwatch on one of its nodes, "
            f"and install it on all of them: {error}"
        ) from error
    finally:
        ray.shutdown()
    return [(node["Resources"], machine) for node, machine in zip(nodes, machines, strict=True)]
