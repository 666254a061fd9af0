"""What a result records of how it was found."""

from dataclasses import dataclass

AGREEMENT, CERTAINTY = "nats of agreement", "in certainty, in physical units"  # what gains are measured in


@dataclass(frozen=True)
class Stage:
    """One run of the optimiser, at one level of the pyramid.

    Attributes
    ----------
    transform
        The kind that was fitted.
    voxel
        The level's voxel size, in physical units.
    values
        The criterion at each step, each from fresh samples.
    stop_reason
        Why it ended.
    features
        What was compared. It is empty if it was stored in format 1 or 2.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> hdmi.register("fixed.mha", "moving.mha").history[-1].stop_reason
    'converged'
    """

    transform: str
    voxel: float
    values: list[float]
    stop_reason: str
    features: str = ""


@dataclass(frozen=True)
class Decision:
    """Something that was tried, by how much it won or lost, and whether it was kept. As text, it says so in words.

    Attributes
    ----------
    tried
        What was tried, and against what.
    gain
        How much better it was. A loss is negative.
    error
        The standard error of that gain, or None if there is no estimate of it.
    unit
        What the gain was measured in.
    kept
        Whether the run went on with it.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> first = hdmi.register("fixed.mha", "moving.mha").decisions[0]
    >>> first.kept, first.gain > 0
    (True, True)
    """

    tried: str
    gain: float
    error: float | None
    unit: str
    kept: bool

    def __str__(self) -> str:
        amount = f"{float(f'{abs(self.gain):.2g}'):g}" + ("" if self.error is None else f" ± {self.error:.2g}")
        outcome = f"{'lost' if self.gain < 0 else 'gained'} {amount} {self.unit}"
        return f"Tried {self.tried}. It {outcome}, and was {'kept' if self.kept else 'dropped'}."
