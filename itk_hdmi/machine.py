"""The cores and the memory that this process may use. A container or a cluster's job may allow less than there is."""

import math
import os
from functools import cache
from pathlib import Path

import psutil

_MEMBERSHIPS, _CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """A part of a core counts as a whole one."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _limits("", "cpu.max") + _limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([allowed, *(math.ceil(time / period) for time, period in quotas)])


def memory() -> int:
    """In bytes."""
    quotas = _limits("", "memory.max") + _limits("memory", "memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *(size for (size,) in quotas)])


@cache
def _limits(controller: str, *names: str) -> list[list[int]]:
    """The numbers in some files of our control group, and of each group above it. Version 2 names no controller."""
    limits = []
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controller not in controllers.split(","):
            continue
        for folder in (Path(group), *Path(group).parents):
            files = [_CONTROL_GROUPS / controller / folder.relative_to("/") / name for name in names]
            words = [word for file in files if os.access(file, os.R_OK) for word in file.read_text().split()]
            if words and all(map(str.isdigit, words)):  # "max" and -1 stand for no limit
                limits.append(list(map(int, words)))
    return limits
