"""From images and a transform to a value and its gradient: samples, features, measure, and back."""

from .criterion import Criterion

__all__ = ["Criterion"]
