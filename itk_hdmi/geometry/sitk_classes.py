"""Getting SimpleITK's transforms in their own classes.

Its `Downcast` lacks one class, and every method that returns a transform calls that. So we call what those wrap.
"""

import SimpleITK as sitk
from SimpleITK import _SimpleITK


def downcast(transform: sitk.Transform) -> sitk.Transform:
    """A copy, which shares its parameters until either changes."""
    if transform.GetTransformEnum() == sitk.sitkComposeScaleSkewVersor:
        return sitk.ComposeScaleSkewVersor3DTransform(transform)
    return transform.Downcast()


def members_of(composite: sitk.CompositeTransform) -> list[sitk.Transform]:
    numbers = range(composite.GetNumberOfTransforms())
    return [downcast(_SimpleITK.CompositeTransform_GetNthTransform(composite, number)) for number in numbers]


def read_with_sitk(name: str) -> sitk.Transform:
    return downcast(_SimpleITK.ReadTransform(name))
