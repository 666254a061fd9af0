"""Image registration by the mutual information of whole feature vectors.

Start with `register`. The examples in these docstrings run in a folder of generated files, which the command
`itk-hdmi samples` writes.
"""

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
    from .workflows.fusion import fuse_labels
    from .workflows.group import register_group
    from .workflows.judging import judge
    from .workflows.landmarks import from_landmarks
    from .workflows.links import chain, load
    from .workflows.motion import CorrectedSeries, correct_motion
    from .workflows.pair import register
    from .workflows.points import carry_points
    from .workflows.segmentation import segment
    from .workflows.starts import find_start
    from .workflows.template import Template, build_template
    from .workflows.tracking import track

# The names that import itk, which takes seconds, stay out of `import *`.
__all__ = [
    "CorrectedSeries",
    "Criterion",
    "Forces",
    "Image",
    "InputError",
    "Mapping",
    "RegistrationError",
    "Result",
    "Template",
    "Transform",
    "Verdict",
    "__version__",
    "build_template",
    "carry_points",
    "chain",
    "correct_motion",
    "estimators",
    "evaluate",
    "features",
    "find_start",
    "from_landmarks",
    "fuse_labels",
    "judge",
    "load",
    "measures",
    "neighbors",
    "read_image",
    "register",
    "register_group",
    "register_many",
    "segment",
    "track",
]

# Each name loads at its first use, so that the command is running, and answers Ctrl-C, before any library loads.
_SUBPACKAGES = ("estimators", "features", "measures", "neighbors")
_HOMES = {
    "CorrectedSeries": ".workflows.motion",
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
    "Template": ".workflows.template",
    "Transform": ".geometry.transforms",
    "Verdict": ".registration.verdict",
    "build_template": ".workflows.template",
    "carry_points": ".workflows.points",
    "chain": ".workflows.links",
    "correct_motion": ".workflows.motion",
    "evaluate": ".workflows.evaluation",
    "find_start": ".workflows.starts",
    "from_landmarks": ".workflows.landmarks",
    "fuse_labels": ".workflows.fusion",
    "judge": ".workflows.judging",
    "load": ".workflows.links",
    "read_image": ".io.formats",
    "register": ".workflows.pair",
    "register_group": ".workflows.group",
    "register_many": ".workflows.cohort",
    "segment": ".workflows.segmentation",
    "track": ".workflows.tracking",
}


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *_HOMES})
