"""The registration method for SimpleITK scripts."""

from .method import ImageRegistrationMethod

__all__ = ["ImageRegistrationMethod"]
