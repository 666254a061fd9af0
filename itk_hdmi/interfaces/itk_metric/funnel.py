"""A smooth slope that leads a script's optimiser to the criterion's optimum, which scouting has found."""

from dataclasses import dataclass, replace

import numpy as np

from ... import presets
from ...geometry.transforms import Forces, Points, Transform
from .term import Height, Term


@dataclass(frozen=True, eq=False)
class Funnel:
    """A smooth slope that leads ITK's optimisers to the scout's optimum, which is the funnel's centre.

    Away from its peak the criterion is rough, and they would stall on it. So where the match is much worse than at the
    centre, the distance from the centre counts in its place. Where it is clearly better, the funnel fades out.
    """

    points: Points
    targets: Points
    """Where the points go at its centre."""
    height: float
    """The criterion's, at its centre."""
    voxel_size: float
    floor: float
    """In voxels, the radius within which it rounds off."""
    width: float = 1.0
    """In voxels, the start's distance, at which its slope has doubled. Newton's steps need it to curve."""
    offset: float = 0.0

    @classmethod
    def create(cls, term: Term, points: Points, start: Transform, centre: Transform, floor: float) -> "Funnel":
        """Make one that adds nothing at the start, so that values from several starts can be compared."""
        funnel = cls(points, centre.map(points), term.height(centre).value, term.objective.voxel_size, floor)
        funnel, height = replace(funnel, width=max(funnel._misses(start)[1], 1)), term.height(start)
        return replace(funnel, offset=height.value - funnel.shaped(height, start)[0].value)

    def shaped(self, height: Height, transform: Transform) -> tuple[Height, Forces]:
        """The height within the funnel, and the forces that this adds to the gradient."""
        (misses, distance), unit = self._misses(transform), max(self.height, presets.FAINTEST_PEAK)
        way, gain = distance - self.floor, (height.value - self.height) / unit
        steepness = min(presets.FUNNEL_SLOPE, presets.FUNNEL_DEPTH / (1.5 * self.width))
        cost = steepness * way * (1 + way / (2 * self.width))
        (lost, slope), (share, change) = _damped(-gain), _fading(gain)
        pull = -share * steepness * (1 + way / self.width) / (distance * len(misses) * self.voxel_size)
        value, slope = self.offset + self.height - unit * lost - share * cost, slope - change * cost / unit
        return height._replace(value=value, slope=slope * height.slope), Forces(self.points, pull * misses)

    def _misses(self, transform: Transform) -> tuple[Points, float]:
        """How far the points lie from their places at the centre, in voxels, and the root mean square of that.

        A small floor keeps that smooth at 0.
        """
        misses = (transform.map(self.points) - self.targets) / self.voxel_size
        return misses, float(np.sqrt(np.vdot(misses, misses) / len(misses) + self.floor**2))


def _damped(loss: float) -> tuple[float, float]:
    """A small loss counts in full, and a large one hardly more. Also gives the slope."""
    reach, least = presets.DAMPING
    if loss <= 0:
        return loss, 1.0
    level = float(np.tanh(loss / reach))
    return least * loss + (1 - least) * reach * level, least + (1 - least) * (1 - level**2)


def _fading(gain: float) -> tuple[float, float]:
    """From 1 to 0 as a gain becomes clear. Also gives the slope."""
    first, last = presets.CLEARLY_HIGHER
    way = float(np.clip((gain - first) / (last - first), 0, 1))
    return 1 - way**2 * (3 - 2 * way), -6 * way * (1 - way) / (last - first)
