"""Motion correction: every frame of a series is registered to one reference, and resampled there."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.history import Stage
from ..engine.plan import running
from ..engine.settings import Settings
from ..errors import InputError, RegistrationError, require_count, require_positive
from ..features import Feature
from ..geometry.transforms import Affine
from ..images.image import Image
from ..images.resampling import Resampling, for_resampling, require_resampling
from ..io.bvectors import as_bvectors, rotated, write_bvectors
from ..io.formats import suffix_for, write_image
from ..io.images import ImageSource, as_image, as_mask
from ..io.series import Series, as_timed_frames, frame_names
from ..measures import Measure
from ..parallel import map_threads
from ..paths import files_among, paths_among
from ..progress import Listener, Progress
from ..quality.verdict import Verdict
from ..results.folder import save_group
from ..results.report import motion
from ..results.report.figures import new_figure
from ..results.report.scene import unit_of
from ..results.result import Result
from ..results.space import Space
from ..similarity.problem import require_comparable
from ..staging import SUMMARY, Destination
from .answer import results_of
from .bending import deform
from .reference import Reference, mean_reference

TABLE, PLOT, BVECTORS = "motion.tsv", "motion.png", "corrected.bvec"
NAMES = (TABLE, PLOT, SUMMARY)


@dataclass(frozen=True, eq=False, repr=False)
class CorrectedSeries:
    """A series without its motion, and what that motion was. `correct_motion` makes it.

    Attributes
    ----------
    series
        The corrected frames in the package's own form. `image` gives them in yours.
    reference
        The `Image` that the frames were registered to.
    results
        A `Result` for each frame. Its `fixed_to_moving` maps points of the reference to those of the frame.
    table
        A dictionary with an array for each column of motion.tsv. `pandas.DataFrame(table)` takes it as it is.
    bvecs
        The turned b-vectors, shaped (frame, 3), or None if none were given.
    inputs
        The files that were read, which `save` never replaces.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> corrected = hdmi.correct_motion("series.nii.gz", reference=0)
    >>> corrected.table["framewise_displacement"].shape
    (4,)
    >>> corrected.save("corrected")
    """

    series: Series
    reference: Image
    results: list[Result]
    table: motion.Table
    bvecs: NDArray[np.float64] | None
    inputs: dict[str, tuple[Path, ...]]

    @property
    def image(self) -> Any:
        """The corrected series, with its timing: an array or a nibabel image if it was one, or else SimpleITK's."""
        return self.series.as_given()

    @property
    def names(self) -> list[str]:
        """Of the frames' transforms in a saved folder."""
        return frame_names(len(self.results))

    def plot(self) -> Any:
        """Plot the table.

        Returns
        -------
        matplotlib.figure.Figure
            The shifts, the turns and the framewise displacement. Unreliable frames are shaded.
        """
        from matplotlib import pyplot

        return motion.draw(
            self.table, unit_of(self.reference.grid), pyplot.figure(figsize=(9, 6), layout="constrained")
        )

    def save(self, folder: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write the folder that `itk-hdmi motion` does. `hdmi.load` gives its results.

        Parameters
        ----------
        folder
            It is made if it does not exist.
        overwrite
            Whether to replace an earlier result there.
        """
        destination = Destination(Path(folder), paths_among(*self.inputs.values(), self.results[0].inputs), overwrite)
        destination.require_free(NAMES)
        save_group(self.results, self.names, None, destination, {"inputs": self.inputs}, self._write_files)

    def _write_files(self, folder: Path) -> list[str]:
        like = "".join(path.name for path in self.inputs["series"][:1])
        names = ["corrected" + self.series.suffix_for(like), "reference" + suffix_for(self.reference, like)]
        self.series.write(folder / names[0])
        write_image(self.reference, folder / names[1])
        motion.write_table(self.table, folder / TABLE)
        motion.draw(self.table, unit_of(self.reference.grid), new_figure(9, 6)).savefig(folder / PLOT)
        if self.bvecs is not None:
            write_bvectors(self.bvecs, folder / BVECTORS)
        return [*names, TABLE, PLOT] + [BVECTORS] * (self.bvecs is not None)

    def __repr__(self) -> str:
        return f"<CorrectedSeries: {self.table['reliable'].sum()} of {len(self.results)} frames reliable>"


def correct_motion(
    series: Any,
    transform: str = "rigid",
    *,
    reference: Any = "mean",
    mask: ImageSource | None = None,
    bvecs: str | os.PathLike | ArrayLike | None = None,
    radius: float = 50.0,
    interpolation: str = "linear",
    fill: float | None = None,
    features: Feature | str | None = None,
    measure: Measure | str | None = None,
    grid_spacing: ArrayLike | None = None,
    stiffness: float = 1.0,
    effort: float = 1.0,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Listener = False,
) -> CorrectedSeries:
    """Undo the motion in a series, whose frames may differ in contrast.

    A frame that is blank or matches poorly is marked unreliable, and takes the transform of the nearest reliable one.

    Parameters
    ----------
    series
        A list of frames, or one image whose last axis is time. In an array, time is the first axis.
    reference
        What the frames are registered to: "mean", the number of a frame from 0, or an image.
    mask
        An image that is not zero on the part of the reference to follow.
    bvecs
        The b-vectors of a diffusion series in FSL's convention, or their file. They are turned with their frames.
    radius
        That of the head, in physical units. The framewise displacement counts a turn as its arc at this radius.
    interpolation, fill
        As in `Result.resample`, for the corrected frames.
    transform, features, measure, grid_spacing, stiffness, effort, seed, threads, progress
        As in `register`.

    Returns
    -------
    CorrectedSeries
        The series, each frame's result, and a table of the motion.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> corrected = hdmi.correct_motion("series.nii.gz")
    >>> corrected
    <CorrectedSeries: 4 of 4 frames reliable>
    >>> corrected.image.GetSize()
    (64, 64, 64, 4)
    """
    settings = Settings.among(locals())
    require_positive("radius", radius)
    with running(settings, progress) as plan:
        frames, timing = as_timed_frames(series)
        chosen = _chosen(reference, frames)
        grid = (chosen or frames[0]).grid
        _require_a_series(frames, chosen, bvecs is not None)
        require_resampling(interpolation, fill, frames[0].dtype)
        vectors = None if bvecs is None else as_bvectors(bvecs, len(frames))
        inside = as_mask(mask, grid, "mask")
        mask_image = None if inside is None else Image(inside[..., None], grid)
        if chosen is None:
            prepared = mean_reference(frames, mask_image, settings)
        else:
            prepared = Reference.of(chosen, mask_image, settings).surveyed(frames)
        results = _with_gaps_filled(_registered(frames, prepared, plan.progress.part(0.05, 0.9)))
        plan.progress(0.9, "resampling")
        typical = next((frame for frame, result in zip(frames, results, strict=True) if result.reliable), frames[0])
        resampling = Resampling.choose(typical, grid, None, interpolation, fill)
        moved = (resampling.apply(own.moving, grid, for_resampling(own.transform, grid)) for own in results)
        corrected = Series.of(moved, len(frames), timing)

    if vectors is not None:
        vectors = rotated(vectors, motion.rigid_parts(results)[1], frames[0].grid, grid)
    sources = {"series": series, "reference": None if chosen is None else reference, "mask": mask, "bvecs": bvecs}
    inputs = {name: paths_among(source) for name, source in sources.items()}
    files = files_among(*inputs.values())
    results = [replace(result, inputs=files) for result in results]
    return CorrectedSeries(
        corrected, prepared.pyramid.image, results, motion.table_of(results, radius), vectors, inputs
    )


def _chosen(reference: Any, frames: list[Image]) -> Image | None:
    """The reference that the user chose, or None for the mean."""
    if len(frames) < 2:
        raise InputError("A series needs two or more frames. Pass a list of them, or an image with a time axis.")
    if isinstance(reference, int | np.integer):
        return frames[require_count("reference", reference, 0, len(frames) - 1)]
    return None if isinstance(reference, str) and reference == "mean" else as_image(reference, "reference")


def _require_a_series(frames: list[Image], reference: Image | None, has_bvectors: bool) -> None:
    if len({(frame.grid.dimension, frame.channels, frame.dtype) for frame in frames}) > 1:
        raise InputError("The frames differ in dimension, channels or pixel type. Pass frames that are alike.")
    require_comparable({"reference": (reference or frames[0]).grid, "first": frames[0].grid})
    if has_bvectors and frames[0].grid.dimension != 3:
        raise InputError("b-vectors need frames that are volumes. Leave them out.")


def _registered(frames: Sequence[Image], reference: Reference, progress: Progress) -> list[Result]:
    """Nothing of a frame's work is kept but its result, so memory does not grow with the series."""
    image, done = reference.pyramid.image, count(1)
    fixed = Space(image.grid, image)

    def register(number: int) -> Result:
        frame, plan = frames[number], reference.plan_for(number)
        spaces: Any = {"fixed": fixed, "moving": Space(frame.grid, frame)}
        if (answer := reference.register(plan, frame, number)) is None:
            history = (Stage(plan.kind, reference.voxel_sizes[-1], [], "had nothing to register"),)
            result = Result(Affine(np.eye(image.grid.dimension + 1)), spaces, history, Verdict(0, 0, "blank"), {})
        else:
            is_to_bend = plan.settings.bends and answer.verdicts[0].reliable
            (result,) = results_of(plan, deform(plan, answer) if is_to_bend else answer, [spaces])
        progress((finished := next(done)) / len(frames), f"frame {finished} of {len(frames)}")
        return replace(result, is_itk=frame.kind == "itk")

    return map_threads(register, range(len(frames)))


def _with_gaps_filled(results: list[Result]) -> list[Result]:
    """Give each frame whose pose is in doubt that of the nearest frame with a sure one, the earlier of two."""
    placed = np.flatnonzero([own.reliable or own.agreement is not None for own in results])
    if not len(placed):
        raise RegistrationError("No frame matches the reference reliably. Pass another reference, or another mask.")
    nearest = placed[np.searchsorted((placed[:-1] + placed[1:]) / 2, np.arange(len(results)))]
    return [
        own if own is other else replace(own, transform=other.transform, settings=other.settings, uncertainty=None)
        for own, other in zip(results, (results[number] for number in nearest), strict=True)
    ]
