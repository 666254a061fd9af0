"""What is known of a finished registration. Folders and reports are made from this."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..engine.history import Decision, Stage
from ..images.image import Image
from ..quality.verdict import Verdict
from .mapping import Mapping


@dataclass(frozen=True, eq=False, repr=False)
class Registered(Mapping):
    """`Result` describes the attributes."""

    history: tuple[Stage, ...]
    verdict: Verdict
    settings: dict[str, Any]
    uncertainty: float | None = None
    agreement: Image | None = None
    stored: dict[str, Path] = field(default_factory=dict)
    decisions: tuple[Decision, ...] = ()

    @property
    def reliable(self) -> bool:
        """False if the pose is in doubt. `verdict` gives the likely cause."""
        return self.verdict.reliable

    @property
    def stop_reason(self) -> str:
        """Why the last stage ended."""
        return self.history[-1].stop_reason

    @property
    def has_images(self) -> bool:
        """Whether both images are in memory, or still in their files."""
        return all(space.is_at_hand for space in self.spaces.values())
