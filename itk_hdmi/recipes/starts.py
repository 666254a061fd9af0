"""The global search, for a script that goes on by itself."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..engine.motions import LINEAR_KINDS
from ..errors import InputError
from ..geometry.sitk_classes import downcast
from ..geometry.to_sitk import versor_of
from ..images.image import is_itk_object
from ..io.images import ImageSource
from ..io.transforms import as_transform
from .pair import register

_KINDS = {
    "Translation": "translation",
    **dict.fromkeys(("Euler2D", "Euler3D", "Rigid2D", "VersorRigid3D"), "rigid"),
    **dict.fromkeys(("Similarity2D", "Similarity3D"), "similarity"),
    "Affine": "affine",
}


def find_start(fixed: ImageSource, moving: ImageSource, transform: Any = "rigid", **options: Any) -> Any:
    """Search all shifts and turns, and give the best as a transform from which a script can start.

    A start that is in doubt gets a warning.

    Parameters
    ----------
    fixed, moving
        As in `register`.
    transform
        An ITK or SimpleITK transform of the class that you want, or "translation", "rigid", "similarity" or "affine".
    **options
        Further keywords of `register`, such as masks.

    Returns
    -------
    transform
        A new one of that class, centred on the fixed image. For a name, it is ITK's if the images are, and otherwise
        SimpleITK's.

    Examples
    --------
    >>> import SimpleITK as sitk
    >>> import itk_hdmi as hdmi
    >>> hdmi.find_start("fixed.mha", "moving.mha", sitk.VersorRigid3DTransform()).GetName()
    'VersorRigid3DTransform'
    """
    is_sitk, is_itk = isinstance(transform, sitk.Transform), is_itk_object(transform)
    name = downcast(transform).GetName() if is_sitk else transform.GetNameOfClass() if is_itk else transform
    kind = _KINDS.get(name.removesuffix("Transform")) if is_sitk or is_itk else name
    if not isinstance(kind, str) or kind not in LINEAR_KINDS:
        raise InputError(
            f"find_start cannot fill {name!r}. Pass a transform of one of the classes {', '.join(_KINDS)}, or one of "
            f"the names {', '.join(LINEAR_KINDS)}. Before a deformation, set that as the moving initial transform."
        )
    result = register(fixed, moving, kind, **options)
    if not result.reliable:
        warnings.warn(f"The start is {result.verdict}.", stacklevel=2)
    if not (is_sitk or is_itk):
        return result.fixed_to_moving
    as_transform(transform, result.fixed_grid.dimension)  # which checks that
    found = _of_class(result.sitk_transform, name)
    if is_sitk:
        return found
    from ..geometry.with_itk import itk_array

    filled = type(transform).New()
    filled.SetFixedParameters(itk_array(found.GetFixedParameters()))
    filled.SetParametersByValue(itk_array(found.GetParameters()))
    return filled


def _of_class(found: sitk.Transform, name: str) -> sitk.Transform:
    """Convert to a transform with that class's parameters. ITK's Rigid2D has those of our Euler transform."""
    if isinstance(found, sitk.Euler3DTransform) and name == "VersorRigid3DTransform":
        versor = versor_of(np.reshape(found.GetMatrix(), (3, 3)))
        return sitk.VersorRigid3DTransform(versor.tolist(), found.GetTranslation(), found.GetCenter())
    if found.GetName() != name.replace("Rigid2D", "Euler2D"):
        raise InputError(f"A {name} cannot hold the start, which is a {found.GetName()}. Pass one of those.")
    return found
