"""What a script has set, where SimpleITK gives no way to ask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import SimpleITK as sitk

from ...grid import Grid


@dataclass
class Script:
    """The defaults are SimpleITK's."""

    metric: dict[str, Any] | None = None
    """Keywords for our metric, or None for one of SimpleITK's own."""
    optimizer: Callable[[int], Any] | None = None
    """Makes it, for so many parameters."""
    returns_best: bool = False
    scales: Sequence[float] = ()
    estimator: tuple[str, dict[str, Any]] | None = None
    transform: sitk.Transform | None = None
    in_place: bool = True
    mesh_factors: Sequence[int] = ()
    masks: dict[str, sitk.Image] = field(default_factory=dict)
    virtual: Grid | None = None
    sampling: int = sitk.ImageRegistrationMethod.NONE
    shrink_factors: Sequence[int] = (1,)
    sigmas: Sequence[float] = (0.0,)
    sigmas_are_physical: bool = True
    moving_gradient_filter: bool = False
    commands: list[tuple[int, Callable[[], Any]]] = field(default_factory=list)
