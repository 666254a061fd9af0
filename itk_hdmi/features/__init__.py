"""Features: the vectors whose mutual information is measured."""

from .base import Feature
from .patches import Intensity, Neighborhood

__all__ = ["Feature", "Intensity", "Neighborhood"]
