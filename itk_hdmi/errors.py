"""The two errors of the package, and the checks that many parts share. Each message gives the cause and the fix."""

import warnings
from collections.abc import Iterable
from math import prod
from numbers import Real

import numpy as np

from . import machine


class InputError(ValueError):
    """An image, file, array or setting cannot be used as given. The message says what to do.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> try:
    ...     hdmi.read_image("missing.mha")
    ... except hdmi.InputError as error:
    ...     print(error)
    Cannot use missing.mha. It does not exist. Check the path.
    """


class RegistrationError(RuntimeError):
    """The inputs were valid, but the registration cannot be carried out.

    Examples
    --------
    >>> import SimpleITK as sitk
    >>> import itk_hdmi as hdmi
    >>> far_away = sitk.TranslationTransform(3, [1000, 0, 0])
    >>> try:
    ...     hdmi.register("fixed.mha", "moving.mha", initial=far_away)
    ... except hdmi.RegistrationError:
    ...     print("The images do not overlap.")
    The images do not overlap.
    """


class Notice(UserWarning):
    """Something was done to an input that its owner should know of. The commands print these."""


def notify(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=2)


def require_count(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """`value` as an int, if it is a whole number from `least` to `most`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if most is not None and value.__index__() > most:
        raise InputError(f"{name} must be at most {most:,}, not {value.__index__():,}.")
    return value.__index__()


def require_positive(name: str, value: object) -> float:
    """`value` as a float, if it is a finite number above zero."""
    if not isinstance(value, Real) or not 0 < float(value) < float("inf"):
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def require_memory(shape: Iterable[int], dtype: np.dtype | type) -> None:
    """Call it before allocating pixels. Decoding or resampling them needs room for two copies."""
    needed, total = prod(map(int, shape)) * np.dtype(dtype).itemsize, machine.memory()
    if 2 * needed > total:
        raise InputError(
            f"The image's header promises {needed / 1e9:,.1f} GB of pixels, over half of the {total / 1e9:.1f} GB of "
            "memory that may be used. If the header is right, pass a cropped or shrunk copy."
        )
