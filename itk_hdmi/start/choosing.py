"""Putting a pair's candidates in order. The given pose breaks ties."""

from collections.abc import Callable

import numpy as np

from ..engine.candidate import Candidate
from ..engine.compare import EQUAL
from ..engine.plan import Plan
from ..geometry.transforms import Affine

Merit = Callable[[Candidate], float]


def nearest_first(plan: Plan, candidates: list[Candidate], merit: Merit) -> list[Candidate]:
    """The best first. Of those that are as good as the best, the one nearest the given pose comes before it."""
    ranked, corners = sorted(candidates, key=merit, reverse=True), candidates[0].grid.corners(0.5)
    start = Affine(plan.given(ranked[0].problem).matrices).map(corners)
    equals = [one for one in ranked if merit(one) >= merit(ranked[0]) - EQUAL * abs(merit(ranked[0]))]
    nearest = min(equals, key=lambda one: np.square(Affine(one.matrices).map(corners) - start).sum())
    return [nearest, *(one for one in ranked if one is not nearest)]


def leading(plan: Plan, candidates: list[Candidate], merit: Merit, most: int | None = None) -> list[Candidate]:
    """The candidates that may win, sorted by `nearest_first`, and then the best two that may not, as rivals."""
    ruled_out = sorted((one for one in candidates if not one.may_win), key=merit, reverse=True)
    return nearest_first(plan, [one for one in candidates if one.may_win], merit)[:most] + ruled_out[:2]
