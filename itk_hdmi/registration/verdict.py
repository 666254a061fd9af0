"""How clearly a pose stands out from those near it and from its rivals."""

from dataclasses import dataclass

from ..presets import CLOSEST_RIVAL, LEAST_PROMINENCE


@dataclass(frozen=True)
class Verdict:
    prominence: float
    """The score's height over that of nearby poses, in their standard deviations."""
    rival: float
    """The height of the best distant pose, as a share of this one's."""

    @property
    def reliable(self) -> bool:
        return self.prominence >= LEAST_PROMINENCE and self.rival <= CLOSEST_RIVAL

    def __str__(self) -> str:
        figures = f"{self.prominence:.1f} standard deviations above nearby poses"
        if self.prominence < LEAST_PROMINENCE:
            return f"unreliable: the match is only {figures}, and {LEAST_PROMINENCE} are needed"
        if not self.reliable:
            return f"unreliable: a distant pose matches {self.rival:.0%} as well"
        return f"reliable: the match is {figures}"
