"""How long a stage runs, and on how many samples."""

from dataclasses import dataclass, replace
from math import sqrt


@dataclass(frozen=True)
class Schedule:
    """Lengths are in voxels of the stage's level."""

    step: float
    most_steps: int
    tolerance: float = 0.0
    """Stop once the mean position is known this well."""
    fewest_steps: int = 18
    decay: float = 1.0
    """The last step as a share of the first."""
    batch_size: int = 512
    batches: int = 1
    is_regional: bool = False
    """Whether each batch is a compact region, and not a sample of the whole overlap."""

    @property
    def pool_size(self) -> int:
        """Enough samples that a whole run uses each about four times."""
        return self.most_steps * self.batches * self.batch_size // 4

    def with_effort(self, effort: float) -> "Schedule":
        """Steps and samples share the factor, so that time is in proportion to it."""
        factor = sqrt(effort)
        batches = max(1, round(self.batches * factor))
        return replace(
            self,
            most_steps=max(6, round(self.most_steps * factor)),
            fewest_steps=max(12, round(self.fewest_steps * factor)),
            tolerance=self.tolerance / factor,
            batches=batches,
            batch_size=max(128, round(self.batch_size * factor * self.batches / batches)),
        )


POOL = 4000  # for a level: about ten batches, whose noise the next level removes
ROUGH_POOL = 8000  # for the uncertainty of a pose that is only a start
FINAL_POOL = 32_000  # for the last stage, where the pool's own noise is the error that remains
MULTI_START = Schedule(0.4, 18, decay=0.4, batch_size=320)  # for several candidates, each near its optimum
APPROACH = Schedule(0.25, 60, tolerance=0.25, fewest_steps=12, batch_size=384, batches=2)  # for a lone candidate
REFINE = Schedule(0.12, 120, tolerance=0.025, fewest_steps=60, batches=2)
