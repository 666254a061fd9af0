"""Series with known motion."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from itk_hdmi.geometry.from_sitk import from_sitk
from itk_hdmi.grid import Grid
from itk_hdmi.images.image import Image


@dataclass(frozen=True)
class Moved:
    series: sitk.Image
    truths: NDArray
    """A matrix for each frame, from the still image to that frame."""
    points: NDArray
    """In the object, as homogeneous columns."""

    def error(self, matrices: NDArray) -> float:
        """The mean distance from the truth. Each tool has its own reference, so what all frames share is no error."""
        places = (np.linalg.solve(self.truths, matrices) @ self.points)[:, :-1]
        return float(np.linalg.norm(places - places.mean(axis=0), axis=1).mean())


def moved(still: Image, count: int, noise: float, seed: int) -> Moved:
    """A slow drift of about a pixel and a degree, with a few jerks. `noise` is a share of the object's mean."""
    rng, grid = np.random.default_rng(seed), still.grid
    inside = np.flatnonzero(still.pixels > still.pixels.mean())
    sigma, freedoms = noise * still.pixels.ravel()[inside].mean(), 3 * grid.dimension - 3
    walk = rng.normal(size=(count, freedoms)).cumsum(axis=0) / np.sqrt(count)
    walk += rng.normal(size=walk.shape) * np.where(rng.random((count, 1)) < 0.1, 1, 0.1)
    source, frames, truths = sitk.Cast(still.to_sitk(), sitk.sitkFloat32), [], []
    source = sitk.BSplineDecomposition(source)
    for row in walk:
        motion = _rigid(grid, np.radians(row[grid.dimension :]), row[: grid.dimension] * grid.spacing.min())
        frame = sitk.Resample(
            source, motion.GetInverse(), sitk.sitkBSplineResampler, useNearestNeighborExtrapolator=True
        )
        pixels = sitk.GetArrayViewFromImage(frame)
        pixels = np.hypot(pixels + rng.normal(0, sigma, grid.shape), rng.normal(0, sigma, grid.shape))
        frames.append(grid.stamp(sitk.GetImageFromArray(pixels.astype(np.float32))))
        truths.append(from_sitk(motion).matrix)
    points = grid.to_physical(grid.indices_at(rng.choice(inside, 500)))
    return Moved(sitk.JoinSeries(frames, 0, 2.0), np.array(truths), np.vstack([points.T, np.ones(len(points))]))


def _rigid(grid: Grid, angles: NDArray, shift: NDArray) -> sitk.Transform:
    kind = sitk.Euler2DTransform if grid.dimension == 2 else sitk.Euler3DTransform
    return kind(grid.center.tolist(), *angles.tolist(), shift.tolist())
