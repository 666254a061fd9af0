"""The door for SimpleITK scripts."""

from .method import ImageRegistrationMethod

__all__ = ["ImageRegistrationMethod"]
