"""The criterion as a function of a transform, for those who bring their own optimiser."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, require_count, require_positive
from ..features import Feature
from ..geometry.transforms import Transform
from ..io.images import ImageSource
from ..io.transforms import as_transform
from ..measures import Measure
from ..neighbors.points import as_points
from ..parallel import using_threads
from ..similarity.objective import MOST_SAMPLES, Evaluation, no_overlap
from ..similarity.problem import Problem


class Criterion:
    """The value that `register` raises, for an optimiser of your own. Higher is better.

    It runs in single precision, so its value is good to about seven digits.

    Parameters
    ----------
    fixed, moving, features, measure, fixed_mask, moving_mask, seed, threads
        As in `register`.
    samples
        How many points to draw, or an array (n, dimension) of fixed points. They stay until `resample`, so the value is
        a deterministic function of the transform.
    batch_size
        Average over batches of this many samples. By default they are one batch.
    regional
        Make each batch a compact part of the image, so that the images may be related differently from part to part.
        That suits a fine deformation, but reaches less far.
    voxel_size
        The physical scale at which features are read. The default is the images' own.

    Examples
    --------
    >>> import SimpleITK as sitk
    >>> import itk_hdmi as hdmi
    >>> criterion = hdmi.Criterion("fixed.mha", "moving.mha")
    >>> criterion.value(sitk.ReadTransform("truth.tfm")) > criterion.value(sitk.Euler3DTransform())
    True
    """

    def __init__(
        self,
        fixed: ImageSource,
        moving: ImageSource,
        *,
        features: Feature | str | None = None,
        measure: Measure | str | None = None,
        samples: int | ArrayLike = 2000,
        batch_size: int | None = None,
        regional: bool = False,
        fixed_mask: ImageSource | None = None,
        moving_mask: ImageSource | None = None,
        voxel_size: float | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self._rng, self._threads = np.random.default_rng(require_count("seed", seed, 0)), threads
        with using_threads(threads):
            problem = Problem.create({"fixed": fixed, "moving": moving}, [fixed_mask, moving_mask], features, measure)
            size = problem.voxel_sizes[-1] if voxel_size is None else require_positive("voxel_size", voxel_size)
            if size > min(image.grid.extent.max() for image in problem.images):
                raise InputError(f"voxel_size={size:g} is larger than an image. It is in physical units: lower it.")
            self._objective = problem.at(size)
        self.dimension, self.voxel_size = problem.dimension, size
        fewest = problem.measure.fewest_samples
        self._batch_size = None if batch_size is None else require_count("batch_size", batch_size, fewest)
        if regional and batch_size is None:
            raise InputError("regional needs a batch_size, which sets the size of the regions. Pass one such as 256.")
        self._is_regional = regional
        self._wanted: int | NDArray[np.float64]
        if np.ndim(samples) == 0:
            self._wanted = require_count("samples", samples, fewest, MOST_SAMPLES)
        else:
            self._wanted = as_points(samples, "samples", np.dtype(float))
            if self._wanted.shape[1] != self.dimension:
                raise InputError(f"samples has {self._wanted.shape[1]} columns. Pass {self.dimension}D points.")
            self._objective.require_room(len(self._wanted))
        self.resample()

    @property
    def points(self) -> NDArray[np.float64]:
        """The samples' physical positions in the fixed image."""
        return self._samples.points[self._samples.present]

    def resample(self) -> None:
        """Draw fresh samples. Points that were given are only dealt into new batches."""
        with using_threads(self._threads):
            if isinstance(self._wanted, int):
                pool = self._objective.draw(self._wanted, self._rng)
            else:
                pool = self._objective.pool_at(self._wanted, self._rng)
            self._objective.require_samples(pool)
            rows = pool.split(self._batch_size)
            self._samples = pool.take(pool.in_regions(rows, self._rng) if self._is_regional else rows)

    def value(self, transform: Any) -> float:
        """Evaluate it.

        Parameters
        ----------
        transform
            A SimpleITK or ITK transform, or an `hdmi.Transform`, that maps fixed points to moving ones.

        Returns
        -------
        float
            The measure of the two images' features.
        """
        with using_threads(self._threads):
            return float(self._evaluate(as_transform(transform, self.dimension), False).values[0])

    def value_and_gradient(self, transform: Any) -> tuple[float, NDArray[np.float64]]:
        """Evaluate it, with its gradient.

        Parameters
        ----------
        transform
            As in `value`.

        Returns
        -------
        tuple
            The value, and its gradient with respect to the transform's parameters, in their own order.
        """
        transform = as_transform(transform, self.dimension)
        with using_threads(self._threads):
            evaluation = self._evaluate(transform, True)
            return float(evaluation.values[0]), evaluation.gradient(transform)

    def _evaluate(self, transform: Transform, with_forces: bool) -> Evaluation:
        evaluation = self._objective.evaluate(self._samples, [transform], with_forces)
        if not evaluation.used[0]:
            raise no_overlap()
        return evaluation
