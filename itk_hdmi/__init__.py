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
    from . import estimators as estimators
    from . import features as features
    from . import measures as measures
    from . import neighbors as neighbors
    from .engine.history import Decision as Decision
    from .engine.history import Stage as Stage
    from .errors import InputError as InputError
    from .errors import RegistrationError as RegistrationError
    from .geometry.transforms import Forces as Forces
    from .geometry.transforms import Transform as Transform
    from .grid import Grid as Grid
    from .images.image import Image as Image
    from .images.raster import Raster as Raster
    from .images.resampling import Resampling as Resampling
    from .interfaces.criterion import Criterion as Criterion
    from .interfaces.itk_metric import HDMIImageToImageMetricv4 as HDMIImageToImageMetricv4
    from .interfaces.itk_metric import PythonImageToImageMetricv4 as PythonImageToImageMetricv4
    from .interfaces.sitk_method import ImageRegistrationMethod as ImageRegistrationMethod
    from .io.formats import read_image as read_image
    from .io.series import Series as Series
    from .quality.verdict import Verdict as Verdict
    from .recipes.cohort import register_many as register_many
    from .recipes.evaluation import evaluate as evaluate
    from .recipes.group import register_group as register_group
    from .recipes.judging import judge as judge
    from .recipes.landmarks import LandmarkFit as LandmarkFit
    from .recipes.landmarks import from_landmarks as from_landmarks
    from .recipes.pair import register as register
    from .recipes.series import CorrectedSeries as CorrectedSeries
    from .recipes.series import correct_motion as correct_motion
    from .recipes.starts import find_start as find_start
    from .recipes.template import Template as Template
    from .recipes.template import build_template as build_template
    from .recipes.tracking import track as track
    from .results.links import chain as chain
    from .results.links import load as load
    from .results.mapping import Mapping as Mapping
    from .results.points import carry_points as carry_points
    from .results.result import Result as Result
    from .results.space import Space as Space
    from .segmentation.fusion import fuse_labels as fuse_labels
    from .segmentation.seeded import segment as segment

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
    "Raster": ".images.raster",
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
    "evaluate": ".recipes.evaluation",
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

# The names that import itk, which takes seconds, stay out of `import *`.
__all__ = ["__version__", *_SUBPACKAGES, *(name for name, home in _HOMES.items() if "itk_" not in home)]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *_HOMES})


# Stored pickles name these modules, which have since moved. Every class that they ask for is exported here.
_MOVED = {"registration": ("ascent", "mapping", "result", "verdict"), "workflows": ("landmarks", "motion", "template")}
for _name in [*_MOVED, *(f"{folder}.{module}" for folder in _MOVED for module in _MOVED[folder])]:
    sys.modules[f"{__name__}.{_name}"] = _stand_in = ModuleType(f"{__name__}.{_name}")
    vars(_stand_in)["__getattr__"] = __getattr__
