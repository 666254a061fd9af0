"""Whether a pose can be trusted, and if not, what the likely cause is."""

from dataclasses import dataclass
from typing import Any, Literal

Witness = Literal["patches", "edges"]
Doubt = Literal[
    "faint", "rival", "mirror", "partial", "vague", "apart", "strained", "unmatched", "off", "outside", "blank"
]

_CAUSES = {
    "faint": "the match is only {height}. The images may show different things, or too little of the same. "
    "Try a mask around what both show, or an initial transform",
    "rival": "a distant pose matches {rival:.0%} as well. The content may repeat or be symmetric, or the images may be "
    "unrelated. Try an initial transform, or a mask around something that occurs once",
    "mirror": "the image looks mirrored. Check the directions of its axes, or allow a mirror image",
    "partial": "only a small part of the overlap matches, such as a label or a corner. Try a mask that leaves it out, "
    "or one around it if that is the part to align",
    "vague": "the parts of the overlap disagree widely about the pose. The images may be deformed. Try a transform "
    "with more freedom, or a mask around the part that matters",
    "apart": "it matches some of the images, but no chain of matches joins it to the main group. Register it to one "
    "of those as a pair",
    "strained": "the deformation squeezes or swells much of the image severalfold. One image may hold something that "
    "the other lacks. Try a mask that leaves that out, or a higher stiffness",
    "unmatched": "a large part of the overlap does not match even after bending, so the deformation there is a guess. "
    "Look at the map of agreement, and try a mask that leaves that part out",
    "off": "the images match better some way from this transform. Check that it maps fixed points to moving ones, "
    "or register them again",
    "outside": "the images hardly overlap under this transform. Check that it maps fixed points to moving ones",
    "blank": "the frame shows nothing where the reference does. Leave it out of any analysis",
}


@dataclass(frozen=True)
class Verdict:
    """Whether a result can be trusted. As text, it gives the likely cause of any doubt, and what to try.

    Attributes
    ----------
    prominence
        How far the match stands out, in standard deviations of what a wrong pose gives.
    rival
        How well the best distant pose matches, as a share of this one's.
    doubt
        A word for why it is unreliable, such as "faint" or "mirror", or None if it is reliable.
    witness
        What the two figures were measured on: "edges" or "patches".

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> verdict = hdmi.register("fixed.mha", "moving.mha").verdict
    >>> verdict.reliable, verdict.doubt
    (True, None)
    """

    prominence: float
    rival: float
    doubt: Doubt | None
    witness: Witness = "patches"

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Verdict":
        """Rebuild a verdict that was stored.

        Parameters
        ----------
        record
            The "verdict" of a summary. Format 1 has no `doubt`, which then follows from the limits of that version.

        Returns
        -------
        Verdict
            As it was when it was stored.
        """
        prominence, rival = record["prominence"], record["rival"]
        doubt = record.get("doubt", "faint" if prominence < 4.5 else "rival" if rival > 0.9 else None)
        return cls(prominence, rival, doubt, record.get("witness", "patches"))

    @property
    def reliable(self) -> bool:
        """Whether there is no doubt."""
        return self.doubt is None

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(vars(Verdict.from_record(state)))

    def __str__(self) -> str:
        height = (
            f"{self.prominence:.1f} standard deviations above {'chance' if self.witness == 'edges' else 'nearby poses'}"
        )
        if self.doubt is None:
            return f"reliable: the match is {height}"
        return "unreliable: " + _CAUSES[self.doubt].format(height=height, rival=self.rival)
