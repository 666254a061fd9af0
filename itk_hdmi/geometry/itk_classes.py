"""ITK's classes, without the seconds that `itk.Name` spends loading every filter that their libraries depend on."""

from importlib import import_module
from typing import Any

import itk


def itk_class(name: str, *arguments: int | str) -> Any:
    """`itk_class("AffineTransform", "D", 3)` is `itk.AffineTransform[itk.D, 3]`.

    The arguments are spelt as in the names of ITK's wrapped classes. Any that the class does not take are left off.
    """
    _ = itk.Image  # ITK's core must be loaded in its own way
    module = import_module(f"itk.itk{name.removesuffix('Template')}Python")
    names = ("".join(map(str, ["itk", name, *arguments[:count]])) for count in range(len(arguments), -1, -1))
    return getattr(module, next(own for own in names if hasattr(module, own)))
