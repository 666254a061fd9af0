"""How good a transform is, by landmarks, by labels and by its Jacobian."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..images.image import Image
from ..images.source import Source, slabs
from ..io.images import ImageSource, as_label_image
from ..results.links import as_mapping
from ..results.mapping import Mapping, Side
from ..results.points import all_carried
from .landmarks import landmark_pairs


def evaluate(
    transform: Any,
    *,
    landmarks: tuple[Any, Any] | None = None,
    labels: tuple[ImageSource, ImageSource] | None = None,
    coordinates: str | None = None,
) -> dict[str, Any]:
    """Measure a transform by landmarks, by labels and by its Jacobian.

    Parameters
    ----------
    transform
        A result, a chain, or anything that `load` opens.
    landmarks
        The fixed points and the moving ones, as `from_landmarks` takes them.
    labels
        A label image of the fixed image, and one of the moving image.
    coordinates
        As in `carry_points`, for landmarks in files.

    Returns
    -------
    dict
        Plain numbers and lists. "landmarks" has the `errors` in the moving image, in physical units, with their `mean`,
        `median` and `max`, and the mean `before`. "dice" has the overlap of each label but 0 under `labels`, and the
        `mean` over those that both images have. "jacobian" has the determinant's `min`, `max` and `mean` over the fixed
        grid, the standard deviation `log_sd` of its logarithm, and the share of pixels that are `folded`.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> result = hdmi.register("fixed.mha", "moving.mha")
    >>> figures = hdmi.evaluate(result, landmarks=("fixed_points.csv", "moving_points.csv"))
    >>> figures["landmarks"]["mean"] < 0.5
    True
    """
    mapping, figures = as_mapping(transform), {}
    grid = mapping.spaces["fixed"].grid
    if landmarks is not None:
        points, targets = landmark_pairs(*landmarks, mapping.spaces, coordinates, mapping.transform.dimension)
        errors = np.linalg.norm(all_carried(mapping, points) - targets, axis=1)
        figures["landmarks"] = {
            **{own.__name__: float(own(errors)) for own in (np.mean, np.median, np.max)},
            "before": float(np.linalg.norm(points - targets, axis=1).mean()),
            "errors": errors.tolist(),
        }
    if labels is not None:
        fixed, moving = _labels(mapping, labels[0], "fixed"), _labels(mapping, labels[1], "moving")
        carried = mapping.carry(moving, "nearest", 0, fixed)[0]
        assert isinstance(carried, Image)
        figures["dice"], grid = _dice(fixed, carried, moving), grid or fixed.grid
    if grid is not None or not figures:
        figures["jacobian"] = _jacobian(mapping.transform.determinants_on(grid or mapping.fixed_grid))
    return figures


def _labels(mapping: Mapping, source: ImageSource, side: Side) -> Image:
    image = mapping.spaces[side].placed(source, f"{side} labels")[0]
    return as_label_image(image, image.grid, f"{side} labels")


def _dice(fixed: Source, carried: Source, moving: Source) -> dict[str, Any]:
    fixed_names, moving_names = (np.unique(np.hstack(list(map(np.unique, slabs(one))))) for one in (fixed, moving))
    names = np.union1d(fixed_names, np.append(moving_names, 0))
    first, second, both = counts = np.zeros((3, len(names)), int)
    for one, other in zip(slabs(fixed), slabs(carried), strict=True):
        for row, labels in zip(counts, (one, other, one[one == other]), strict=True):
            row += np.bincount(np.searchsorted(names, labels.ravel()), minlength=len(names))
    each = dict(zip(names.astype(int).tolist(), (2 * both / np.maximum(first + second, 1)).tolist(), strict=True))
    shared = [each[int(name)] for name in np.intersect1d(fixed_names, moving_names) if name]
    if not shared:
        raise InputError("The two label images have no label in common. Check that they are the right ones.")
    return {"mean": float(np.mean(shared)), "labels": {name: dice for name, dice in each.items() if name}}


def _jacobian(determinants: NDArray[np.float32]) -> dict[str, float]:
    """A mirror image is no fold, so its sign is turned."""
    determinants = determinants if determinants.sum() > 0 else -determinants
    is_unfolded = determinants > 0
    return {
        "min": float(determinants.min()),
        "max": float(determinants.max()),
        "mean": float(determinants.mean(dtype=float)),
        "log_sd": float(np.log(determinants[is_unfolded]).std(dtype=float)) if is_unfolded.any() else 0.0,
        "folded": float(1 - is_unfolded.mean()),
    }
