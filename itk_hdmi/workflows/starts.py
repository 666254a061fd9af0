"""The global search, for a script that goes on by itself."""

import warnings
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..geometry.to_sitk import versor_of
from ..images.image import is_itk_object
from ..io.images import ImageSource
from ..io.transforms import as_transform
from ..registration.motions import LINEAR_KINDS
from .pair import register

_KINDS = {
    "Translation": "translation",
    **dict.fromkeys(("Euler2D", "Euler3D", "Rigid2D", "VersorRigid3D"), "rigid"),
    **dict.fromkeys(("Similarity2D", "Similarity3D"), "similarity"),
    "Affine": "affine",
}


def find_start(fixed: ImageSource, moving: ImageSource, transform: Any = "rigid", **options: Any) -> Any:
    """Search all shifts and turns, and give the best as a transform from which a script can start.

    `transform` is an ITK or SimpleITK transform, and the result is a new one of its class, centred on the fixed image.
    It may also be "translation", "rigid", "similarity" or "affine". The result is then ITK's for ITK images, and
    otherwise SimpleITK's. `options` are those of `register`, such as masks. A start that is in doubt gets a warning.
    """
    is_sitk, is_itk = isinstance(transform, sitk.Transform), is_itk_object(transform)
    name = transform.Downcast().GetName() if is_sitk else transform.GetNameOfClass() if is_itk else transform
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
    """One with that class's parameters. A rigid result is an Euler transform, and ITK's Rigid2D has the same."""
    if isinstance(found, sitk.Euler3DTransform) and name == "VersorRigid3DTransform":
        versor = versor_of(np.reshape(found.GetMatrix(), (3, 3)))
        return sitk.VersorRigid3DTransform(versor.tolist(), found.GetTranslation(), found.GetCenter())
    if found.GetName() != name.replace("Rigid2D", "Euler2D"):
        raise InputError(f"A {name} cannot hold the start, which is a {found.GetName()}. Pass one of those.")
    return found
