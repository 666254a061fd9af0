"""Running `function(shared, *task)` for many tasks in other processes. A crash costs only the task that caused it."""

import multiprocessing
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from ..errors import InputError, Notice, notify, require_count
from ..images.image import is_itk_object
from ..io.images import ImageSource, as_image
from ..parallel import thread_count
from ..paths import file_of

Collect = Callable[[int, Any], None]
"""Gets a task's number, and what it returned or raised."""

Run = Callable[[Callable, Any, Sequence[tuple], Collect], None]
"""Takes the function, what is shared, and the tasks."""

_IDLE_SECONDS = 5  # after which a worker exits, so that none outlives a killed parent for long


@dataclass(frozen=True)
class Workers:
    """Local processes, or a Dask cluster's."""

    count: int
    scheduler: str | None

    @classmethod
    def create(cls, workers: int | None, scheduler: str | None, tasks: int) -> "Workers":
        if scheduler is not None and workers is not None:
            raise InputError("A Dask cluster has its own workers. Pass either workers or scheduler.")
        count = thread_count() if workers is None else require_count("workers", workers)
        return cls(max(1, min(count, tasks)) if _may_start_processes() else 1, scheduler)

    @property
    def threads(self) -> int:
        """The number of threads for each worker."""
        return 1 if self.scheduler else max(1, thread_count() // self.count)

    def started(self) -> AbstractContextManager[Run]:
        if self.scheduler is not None:
            return _cluster(self.scheduler)
        return _processes(self.count) if _may_start_processes() else nullcontext(_run_here)


def portable(source: ImageSource) -> ImageSource:
    """A form that means the same in another process."""
    if isinstance(source, list | tuple):
        return [portable(part) for part in source]
    return file_of(source) or (as_image(source, "image") if is_itk_object(source) else source)


def _may_start_processes() -> bool:
    """Not if this is itself a worker of a pool."""
    return not multiprocessing.current_process().daemon


def _run_here(function: Callable, shared: Any, tasks: Sequence[tuple], collect: Collect) -> None:
    for number, task in enumerate(tasks):
        try:
            outcome = function(shared, *task)
        except Exception as error:
            outcome = error
        collect(number, outcome)


def _with_notices(function: Callable, *arguments: Any) -> tuple[Any, list[str]]:
    """Nobody may see what a worker prints, so its notices go back with its outcome."""
    with warnings.catch_warnings(record=True, action="always", category=Notice) as caught:
        return function(*arguments), [str(own.message) for own in caught if own.category is Notice]


def _outcome(future: Future) -> Any:
    if error := future.exception():
        return error
    outcome, notices = future.result()
    for notice in notices:
        notify(notice)
    return outcome


@contextmanager
def _processes(count: int) -> Iterator[Run]:
    """Run tasks in local processes. Each is a pool of its own, since one death breaks a whole pool.

    Loky's processes are used because they need no `__main__` guard in the user's script.
    """
    from loky import BrokenProcessPool, ProcessPoolExecutor

    def new_pool() -> Any:
        return ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
        )

    def run(function: Callable, shared: Any, tasks: Sequence[tuple], collect: Collect) -> None:
        idle, waiting = list(range(count)), list(enumerate(tasks))[::-1]
        running: dict[Future, tuple[int, int]] = {}
        while waiting or running:
            while waiting and idle:
                worker, (number, task) = idle.pop(), waiting.pop()
                running[pools[worker].submit(_with_notices, function, shared, *task)] = worker, number
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker, number = running.pop(future)
                if isinstance(future.exception(), BrokenProcessPool):
                    pools[worker] = new_pool()
                idle.append(worker)
                collect(number, _outcome(future))

    pools = [new_pool() for _ in range(count)]
    try:
        yield run
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


@contextmanager
def _cluster(scheduler: str) -> Iterator[Run]:
    try:
        from distributed import Client, as_completed
    except ModuleNotFoundError as error:
        raise InputError("A scheduler needs Dask. Install the dask extra.") from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Check the address, and that it runs.") from error

    def run(function: Callable, shared: Any, tasks: Sequence[tuple], collect: Collect) -> None:
        sent = client.submit(_Sealed.open, _Sealed(shared), pure=False)
        futures = {client.submit(_call, function, sent, _Sealed(task), pure=False): n for n, task in enumerate(tasks)}
        for future in as_completed(futures, loop=client.loop):
            collect(futures.pop(future), _outcome(future))

    with client:
        yield run


class _Sealed:
    """Keeps Dask from taking lists, tuples and dataclasses apart in search of its own tasks."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def open(self) -> Any:
        return self._value


def _call(function: Callable, shared: Any, task: _Sealed) -> Any:
    return _with_notices(function, shared, *task.open())
