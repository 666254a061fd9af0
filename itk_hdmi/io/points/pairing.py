"""Which landmarks of two files belong together."""

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from .base import PointFile

Numbers = NDArray[np.int64]


def partners(fixed: PointFile, moving: PointFile) -> tuple[Numbers, Numbers]:
    """The numbers of the points that make each pair, missing ones too. Names decide only where the order cannot."""
    return _by_name(fixed.names(), moving.names()) or _by_number(fixed, moving)


def _by_name(first: list[str] | None, second: list[str] | None) -> tuple[Numbers, Numbers] | None:
    named = [[name for name in own or () if name] for own in (first, second)]
    if any(len(set(own)) < len(own) for own in named) or first is None or second is None:
        return None
    one, other = ({name: number for number, name in enumerate(own) if name} for own in (first, second))
    shared = [name for name in one if name in other]
    if shared and len(shared) == min(len(one), len(other)) and len(shared) > len(first) / 2:
        return np.array([one[name] for name in shared]), np.array([other[name] for name in shared])
    if misplaced := [name for name in shared if named[0].index(name) != named[1].index(name)]:
        raise InputError(
            f"The landmark {misplaced[0]} has another place in each file, and each has names that the other lacks. So "
            "neither the order nor the names pair them. List the same landmarks in both, with NA for a missing one."
        )
    return None


def _by_number(fixed: PointFile, moving: PointFile) -> tuple[Numbers, Numbers]:
    """An empty row is a missing point or mere space, whichever makes the two lists equally long."""
    readings = []
    for skips_blanks in (False, True):
        files = fixed, moving
        numbers = [np.delete(np.arange(len(own.points)), list(own.blanks) if skips_blanks else []) for own in files]
        count = min(map(len, numbers))
        if all(np.isnan(file.points[own[count:]]).all() for file, own in zip(files, numbers, strict=True)):
            readings.append(np.array([own[:count] for own in numbers]))
    if not readings:
        raise InputError(
            f"There are {len(numbers[0])} fixed points and {len(numbers[1])} moving ones. List the same landmarks in "
            "both, with NA for a missing one."
        )
    whole = [own[:, np.isfinite(fixed.points[own[0], 0] + moving.points[own[1], 0])] for own in readings]
    if not np.array_equal(whole[0], whole[-1]):
        raise InputError("The empty rows may be missing landmarks or mere space. Put NA in them, or remove them.")
    return readings[-1][0], readings[-1][1]
