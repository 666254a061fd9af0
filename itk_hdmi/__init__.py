"""Image registration by the mutual information of whole feature vectors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import estimators, features, measures, neighbors
from .cohort import register_many
from .criterion import Criterion
from .errors import InputError, RegistrationError
from .images.formats import read_image
from .images.image import Image
from .registration.group import register_group
from .registration.pairwise import register
from .registration.result import Result
from .version import __version__

if TYPE_CHECKING:
    from .itk_metric import HDMIImageToImageMetricv4, PythonImageToImageMetricv4  # noqa: F401
    from .sitk_method import ImageRegistrationMethod  # noqa: F401

__all__ = [
    "Criterion",
    "Image",
    "InputError",
    "RegistrationError",
    "Result",
    "__version__",
    "estimators",
    "features",
    "measures",
    "neighbors",
    "read_image",
    "register",
    "register_group",
    "register_many",
]

# These import itk, which takes seconds, so they load at first use and stay out of `import *`.
_NEEDING_ITK = {
    "HDMIImageToImageMetricv4": ".itk_metric",
    "PythonImageToImageMetricv4": ".itk_metric",
    "ImageRegistrationMethod": ".sitk_method",
}


def __getattr__(name: str) -> Any:
    if name not in _NEEDING_ITK:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_NEEDING_ITK[name], __name__), name)
