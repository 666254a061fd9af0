"""Image registration by the mutual information of whole feature vectors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .version import __version__

if TYPE_CHECKING:
    from . import estimators, features, measures, neighbors
    from .errors import InputError, RegistrationError
    from .geometry.transforms import Forces, Transform
    from .images.image import Image
    from .interfaces.criterion import Criterion
    from .interfaces.itk_metric import HDMIImageToImageMetricv4, PythonImageToImageMetricv4  # noqa: F401
    from .interfaces.sitk_method import ImageRegistrationMethod  # noqa: F401
    from .io.formats import read_image
    from .registration.mapping import Mapping
    from .registration.result import Result
    from .registration.verdict import Verdict
    from .workflows.cohort import register_many
    from .workflows.evaluation import evaluate
    from .workflows.group import register_group
    from .workflows.judging import judge
    from .workflows.landmarks import from_landmarks
    from .workflows.links import chain, load
    from .workflows.pair import register
    from .workflows.points import carry_points
    from .workflows.starts import find_start

# The names that import itk, which takes seconds, stay out of `import *`.
__all__ = [
    "Criterion",
    "Forces",
    "Image",
    "InputError",
    "Mapping",
    "RegistrationError",
    "Result",
    "Transform",
    "Verdict",
    "__version__",
    "carry_points",
    "chain",
    "estimators",
    "evaluate",
    "features",
    "find_start",
    "from_landmarks",
    "judge",
    "load",
    "measures",
    "neighbors",
    "read_image",
    "register",
    "register_group",
    "register_many",
]

# Each name loads at its first use, so that the command is running, and answers Ctrl-C, before any library loads.
_SUBPACKAGES = ("estimators", "features", "measures", "neighbors")
_HOMES = {
    "Criterion": ".interfaces.criterion",
    "Forces": ".geometry.transforms",
    "HDMIImageToImageMetricv4": ".interfaces.itk_metric",
    "Image": ".images.image",
    "ImageRegistrationMethod": ".interfaces.sitk_method",
    "InputError": ".errors",
    "Mapping": ".registration.mapping",
    "PythonImageToImageMetricv4": ".interfaces.itk_metric",
    "RegistrationError": ".errors",
    "Result": ".registration.result",
    "Transform": ".geometry.transforms",
    "Verdict": ".registration.verdict",
    "carry_points": ".workflows.points",
    "chain": ".workflows.links",
    "evaluate": ".workflows.evaluation",
    "find_start": ".workflows.starts",
    "from_landmarks": ".workflows.landmarks",
    "judge": ".workflows.judging",
    "load": ".workflows.links",
    "read_image": ".io.formats",
    "register": ".workflows.pair",
    "register_group": ".workflows.group",
    "register_many": ".workflows.cohort",
}


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
