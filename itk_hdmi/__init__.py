"""Image registration by the mutual information of whole feature vectors.

Start with `register`. The examples in these docstrings run in a folder of generated files, which the command
`itk-hdmi samples` writes.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from .version import __version__

if TYPE_CHECKING:
    from . import estimators, features, measures, neighbors
    from .engine.history import Decision, Stage
    from .errors import InputError, RegistrationError
    from .geometry.transforms import Forces, Transform
    from .grid import Grid
    from .images.image import Image
    from .images.resampling import Resampling
    from .interfaces.criterion import Criterion
    from .interfaces.itk_metric import HDMIImageToImageMetricv4, PythonImageToImageMetricv4  # noqa: F401
    from .interfaces.sitk_method import ImageRegistrationMethod  # noqa: F401
    from .io.formats import read_image
    from .io.series import Series
    from .quality.verdict import Verdict
    from .recipes.cohort import register_many
    from .recipes.group import register_group
    from .recipes.judging import judge
    from .recipes.landmarks import LandmarkFit, from_landmarks
    from .recipes.pair import register
    from .recipes.series import CorrectedSeries, correct_motion
    from .recipes.starts import find_start
    from .recipes.template import Template, build_template
    from .recipes.tracking import track
    from .results.evaluation import evaluate
    from .results.links import chain, load
    from .results.mapping import Mapping
    from .results.points import carry_points
    from .results.result import Result
    from .results.space import Space
    from .segmentation.fusion import fuse_labels
    from .segmentation.seeded import segment

# The names that import itk, which takes seconds, stay out of `import *`.
__all__ = [
    "Decision",
    "Stage",
    "Grid",
    "Space",
    "Series",
    "Resampling",
    "LandmarkFit",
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
    "CorrectedSeries": ".recipes.series",
    "Criterion": ".interfaces.criterion",
    "Decision": ".engine.history",
    "Forces": ".geometry.transforms",
    "Grid": ".grid",
    "HDMIImageToImageMetricv4": ".interfaces.itk_metric",
    "Image": ".images.image",
    "ImageRegistrationMethod": ".interfaces.sitk_method",
    "InputError": ".errors",
    "LandmarkFit": ".recipes.landmarks",
    "Mapping": ".results.mapping",
    "PythonImageToImageMetricv4": ".interfaces.itk_metric",
    "RegistrationError": ".errors",
    "Resampling": ".images.resampling",
    "Result": ".results.result",
    "Series": ".io.series",
    "Space": ".results.space",
    "Stage": ".engine.history",
    "Template": ".recipes.template",
    "Transform": ".geometry.transforms",
    "Verdict": ".quality.verdict",
    "build_template": ".recipes.template",
    "carry_points": ".results.points",
    "chain": ".results.links",
    "correct_motion": ".recipes.series",
    "evaluate": ".results.evaluation",
    "find_start": ".recipes.starts",
    "from_landmarks": ".recipes.landmarks",
    "fuse_labels": ".segmentation.fusion",
    "judge": ".recipes.judging",
    "load": ".results.links",
    "read_image": ".io.formats",
    "register": ".recipes.pair",
    "register_group": ".recipes.group",
    "register_many": ".recipes.cohort",
    "segment": ".segmentation.seeded",
    "track": ".recipes.tracking",
}


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *_HOMES})


# Stored pickles name these modules of formats 1 and 2. All classes that they ask of them are exported here.
for _folder, _modules in {
    "registration": "ascent mapping result verdict",
    "workflows": "landmarks motion template",
}.items():
    for _name in (f"{__name__}.{_folder}", *(f"{__name__}.{_folder}.{module}" for module in _modules.split())):
        sys.modules[_name] = ModuleType(_name)
        vars(sys.modules[_name])["__getattr__"] = __getattr__
