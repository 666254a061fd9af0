"""Threads for the native kernels, which release the GIL.

Work is cut into the same pieces at any thread count and results come back in order, so the count never changes a
bit of the answer. The calling thread works too, and sees Ctrl-C between pieces.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from . import machine
from ._native import threads as native
from .errors import require_count

Item = TypeVar("Item")
Returned = TypeVar("Returned")

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


instruction_set: int = native.widest()
"""0 portable, 1 AVX2, 2 AVX-512, 3 AVX-512 with VNNI. All give the same bits."""


def team() -> tuple[int, int, int]:
    """What a kernel that shares out its own work is handed: the pool, the thread count and the instruction set."""
    return _native_pool(), thread_count(), instruction_set


def thread_count() -> int:
    """The limit in force, or else the cores that this process may use."""
    return _limit.get() or machine.cores()


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Set the thread count inside the block. None keeps it as it is."""
    token = _limit.set(_limit.get() if threads is None else require_count("threads", threads))
    try:
        yield
    finally:
        _limit.reset(token)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(256, thread_name_prefix="itk-hdmi")  # it starts threads only as they are needed


_native_pool = cache(native.new_pool)

if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_native_pool.cache_clear)


def map_threads(function: Callable[[Item], Returned], items: Sequence[Item]) -> list[Returned]:
    """`[function(item) for item in items]`, on several threads. Calls nested inside it run on one."""
    helper_count = min(thread_count(), len(items)) - 1
    if helper_count < 1:
        return [function(item) for item in items]

    outcomes: list[Any] = [None] * len(items)
    waiting, lock, finished = enumerate(items), threading.Lock(), threading.Event()

    def work() -> None:
        try:
            with using_threads(1):
                while not finished.is_set():
                    with lock:
                        task = next(waiting, None)
                    if task is None:
                        return
                    outcomes[task[0]] = function(task[1])
        finally:
            finished.set()

    helpers = [_pool().submit(work) for _ in range(helper_count)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return outcomes


def side_by_side(*jobs: Callable[[], Any]) -> list[Any]:
    """Run the jobs at once, and give their outcomes. Each may use all threads, since none does so all the time."""
    if thread_count() == 1:
        return [job() for job in jobs]
    count = thread_count()

    def with_all_threads(job: Callable[[], Any]) -> Any:
        with using_threads(count):
            return job()

    return map_threads(with_all_threads, jobs)


def map_ranges(function: Callable[[int, int], Returned], count: int, size: int) -> list[Returned]:
    """Call `function(first, stop)` over 0..count in ranges of `size`."""
    return map_threads(lambda first: function(first, min(first + size, count)), range(0, count, size))
