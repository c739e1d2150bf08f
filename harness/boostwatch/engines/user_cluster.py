"""What a cluster that the user has started is made of."""

from typing import TYPE_CHECKING

import msgspec

from boostwatch.errors import BadInputError, CannotMeasureError
from boostwatch.machine import describe_machine
from boostwatch.spec.records import Machine

if TYPE_CHECKING:
    import distributed

SCHEDULER_LOST = "the Dask scheduler was lost"
_CONNECT_SECONDS = 10
_LOST_SECONDS = 5


def describe_workers(address: str) -> tuple[Machine, ...]:
    import distributed

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except ValueError as error:
        raise BadInputError(f"--scheduler {address}: {error}. Write tcp://HOST:PORT.") from error
    except OSError as error:
        raise CannotMeasureError(f"No Dask scheduler answers: {error}") from error
    with client:
        try:
            machines = client.run(_describe_worker)
        except ImportError as error:
            raise CannotMeasureError(f"Install boostwatch on every Dask worker: {error}") from error
        if not machines:
            raise CannotMeasureError(f"The Dask scheduler at {address} has no workers")
        return tuple(machines[worker] for worker in in_order(client) if worker in machines)


def is_lost(address: str) -> bool:
    import distributed

    try:
        distributed.Client(address, timeout=_LOST_SECONDS).close()
    except OSError:
        return True
    return False


def in_order(client: "distributed.Client") -> list[str]:
    """Workers' addresses. One machine is filled before the next."""
    workers = client.scheduler_info(n_workers=-1)["workers"]
    return sorted(workers, key=lambda key: (workers[key]["host"], str(workers[key]["name"])))


def _describe_worker(dask_worker: "distributed.Worker") -> Machine:
    machine = describe_machine()
    return msgspec.structs.replace(machine, cores=dask_worker.state.nthreads, gpus=machine.gpus[:1])
