"""Running `function(shared, *task)` for many tasks in other processes. A crash costs only the task that caused it."""

import signal
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from ..errors import InputError

Collect = Callable[[int, Any], None]
"""Gets a task's number, and what it returned or raised."""

_IDLE_SECONDS = 5  # after which a worker exits, so that none outlives a killed parent for long


def on_processes(function: Callable, shared: Any, tasks: Sequence[tuple], collect: Collect, workers: int) -> None:
    """Each worker is a pool of its own, since one death breaks a whole pool. Loky's need no `__main__` guard."""
    from loky import BrokenProcessPool, ProcessPoolExecutor

    def new_pool() -> Any:
        return ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
        )

    pools = [new_pool() for _ in range(workers)]
    idle, waiting = list(range(workers)), list(enumerate(tasks))[::-1]
    running: dict[Future, tuple[int, int]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                worker, (number, task) = idle.pop(), waiting.pop()
                running[pools[worker].submit(function, shared, *task)] = worker, number
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker, number = running.pop(future)
                if isinstance(future.exception(), BrokenProcessPool):
                    pools[worker] = new_pool()
                idle.append(worker)
                collect(number, future.exception() or future.result())
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def on_cluster(function: Callable, shared: Any, tasks: Sequence[tuple], collect: Collect, scheduler: str) -> None:
    try:
        from distributed import Client, as_completed
    except ModuleNotFoundError as error:
        raise InputError("A scheduler needs Dask. Install the dask extra.") from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Check the address, and that it runs.") from error
    with client:
        sent = client.submit(_Sealed.open, _Sealed(shared), pure=False)
        futures = {client.submit(_call, function, sent, _Sealed(task), pure=False): n for n, task in enumerate(tasks)}
        for future in as_completed(futures, loop=client.loop):
            collect(futures.pop(future), future.exception() or future.result())


class _Sealed:
    """Keeps Dask from taking lists, tuples and dataclasses apart in search of its own tasks."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def open(self) -> Any:
        return self._value


def _call(function: Callable, shared: Any, task: _Sealed) -> Any:
    return function(shared, *task.open())
