"""Digests of content, by which a cohort's rerun knows that a subject is finished.

Stored results hold these digests, so the digest of the same images and settings must never change.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..features import FeatureImages
from ..geometry.sitk_classes import downcast, members_of
from ..grid import Grid
from ..images.image import Image
from ..images.source import slabs
from ..io.images import as_image
from ..measures import RegionalMutualInformation

# These count always, and in this order. Any other option counts only where it differs from its default.
_FIRST_OPTIONS = (
    "transform",
    "fixed_mask",
    "moving_mask",
    "initial",
    "features",
    "measure",
    "search",
    "any_rotation",
    "grid_spacing",
    "stiffness",
    "seed",
)


def counted_options(options: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Those that a fingerprint covers. A new option thus leaves finished subjects finished."""
    later = sorted(name for name in options.keys() - _FIRST_OPTIONS if repr(options[name]) != repr(defaults[name]))
    return {name: options[name] for name in (*_FIRST_OPTIONS, *later)}


def fingerprint(fixed: Image, moving: Image, options: dict[str, Any], recorded: dict[str, Grid]) -> str:
    """A hash of the images' content and the settings, so that a result is skipped only if it would be the same.

    Readers differ in a grid's last digits, so a grid that matches the `recorded` one of its side counts as that one.
    """
    on_fixed, on_moving = _Digest(recorded.get("fixed")), _Digest(recorded.get("moving"))
    parts = [
        _joined([on_fixed.of(name), (on_moving if name == "moving_mask" else on_fixed).of(value)])
        for name, value in options.items()
    ]
    study = _joined([on_fixed.of(fixed), _joined(parts)])
    return on_moving.of([study, moving])


@dataclass(frozen=True)
class _Digest:
    recorded: Grid | None

    def of(self, value: Any) -> str:
        if isinstance(value, np.ndarray):
            return _of_pixels([np.ascontiguousarray(value)], value.shape, value.dtype)
        if isinstance(value, sitk.Transform):
            value = downcast(value)
            parts = members_of(value) if isinstance(value, sitk.CompositeTransform) else []
            value = parts or [value.GetName(), np.array(value.GetFixedParameters() + value.GetParameters())]
        elif isinstance(value, Image):
            pixels = _of_pixels(slabs(value), (*value.grid.shape, value.channels), value.dtype)
            return _joined([pixels, self.of(value.grid), self.of(value.has_alpha)])
        elif isinstance(value, Grid):
            value = (self.recorded if self.recorded and self.recorded.matches(value) else value).parameters()
        elif isinstance(value, FeatureImages):
            value = [_content(value.fixed), _content(value.moving), value.read_as]
        elif isinstance(value, RegionalMutualInformation):
            value = [repr(value), _content(value.labels)]
        elif is_dataclass(value):
            value = [type(value).__name__, *(getattr(value, field.name) for field in fields(value))]
        elif isinstance(value, dict):
            value = list(value.items())
        return _joined(list(map(self.of, value)) if isinstance(value, list | tuple) else [repr(value)])


def _of_pixels(pieces: Iterable[np.ndarray], shape: tuple[int, ...], dtype: np.dtype) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece.data)
    return f"{digest.hexdigest()}{shape}{dtype}"


def _content(source: Any) -> Image:
    """What to hash of a mask or labels. A bare array has the axes of its image, so none is taken for channels."""
    return Image.from_array(source) if isinstance(source, np.ndarray) else as_image(source, "image")


def _joined(parts: list[str]) -> str:
    return hashlib.sha256(" ".join(parts).encode(errors="replace")).hexdigest()
