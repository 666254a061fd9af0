"""Opening results and other tools' transforms, and joining them into chains."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..geometry.transforms import Affine, Chain, flattened, stages_of
from ..images.units import require_same_unit
from ..images.with_nibabel import to_sform
from ..io.images import ImageSource
from ..io.matrix_files import MATRIX_FORMATS, matrix_format, read_matrix
from ..io.transform_files import read_transforms
from ..io.transforms import as_transform
from ..io.warp_images import is_niftyregs
from ..paths import files_among
from .loading import load_results
from .mapping import OTHER, Mapping, Side
from .space import Space
from .summary import read_summary

FORMATS = ("ants", *MATRIX_FORMATS)


def load(
    source: Any, *, fixed: ImageSource | None = None, moving: ImageSource | None = None, format: str | None = None
) -> Any:
    """Open a result's folder, or a transform from any tool.

    Parameters
    ----------
    source
        A folder that this package wrote, a transform's file, a warp image, a SimpleITK or ITK transform, or a matrix.
    fixed, moving
        The images. A folder needs them only if they have moved. Any other source needs them for whatever depends on
        their grids.
    format
        "fsl" or "matrix" for a file of bare numbers, and FSL's needs both images. The formats "ants" and "freesurfer"
        are recognised without it.

    Returns
    -------
    Result, Mapping, or a list of either
        A pair's folder gives a `Result`, and the folder of a group, series or template gives a list of them. A file
        with a matrix for each frame gives a list of `Mapping`, and the rest give one.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> truth = hdmi.load("truth.tfm", fixed="fixed.mha")
    >>> truth.resample("moving.mha").GetSize()
    (64, 64, 64)
    """
    if format not in (None, *FORMATS):
        raise InputError(f"format must be one of {', '.join(FORMATS)}, not {format!r}.")
    images: dict[Side, Any] = {"fixed": fixed, "moving": moving}
    spaces = {side: Space.of(own, f"{side} image") for side, own in images.items() if own is not None}
    found = _stored(Path(source)) if isinstance(source, str | os.PathLike) else None
    if isinstance(found, list):
        return found
    mappings = [found or source] if found or isinstance(source, Mapping) else _of_another_tool(source, format, spaces)
    mappings = [_with_images(mapping, spaces) for mapping in mappings]
    return mappings if len(mappings) > 1 else mappings[0]


def as_mapping(source: Any, **options: Any) -> Mapping:
    """As `load`, but a folder with several results is refused."""
    is_ready = isinstance(source, Mapping) and all(own is None for own in options.values())
    return source if is_ready else only(load(source, **options), source)


def only(mapping: Mapping | list[Mapping], source: Any) -> Mapping:
    """What `load` gave for a source, unless that is a list."""
    if isinstance(mapping, list):
        cure = "one member's transform file in it" if Path(source).is_dir() else "one of the list that hdmi.load gives"
        raise InputError(f"{source} holds a transform for each of a group of {len(mapping)} images. Pass {cure}.")
    return mapping


def between(source: Any, spaces: dict[Side, Space]) -> Any:
    """Open a transform's file for the images that it will serve, which it may place otherwise than we do."""
    is_file = isinstance(source, str | os.PathLike) and Path(source).is_file()
    return _out_of_sforms(as_mapping(source), spaces).transform.to_sitk() if is_file else source


def chain(*links: Any) -> Mapping:
    """Join transforms, so that an image goes through all of them with one interpolation.

    Parameters
    ----------
    *links
        Results, or anything that `load` opens. The moving image of each is the fixed image of the next.
        `link.inverse()` turns one round.

    Returns
    -------
    Mapping
        Its fixed image is the first link's, and its moving image is the last link's.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> first, second = hdmi.register("fixed.mha", "third.mha"), hdmi.register("third.mha", "moving.mha")
    >>> hdmi.chain(first, second)
    <Mapping: 3D, linear>
    """
    if not links:
        raise InputError("A chain needs a link. Pass one or more results or transforms.")
    mappings = [as_mapping(link) for link in links]
    for number, second in enumerate(mappings[1:], 1):
        mappings[number - 1] = first = _out_of_sforms(mappings[number - 1], {"moving": second.spaces["fixed"]})
        mappings[number] = second = _out_of_sforms(second, {"fixed": first.spaces["moving"]})
        _require_a_joint(first, second, number)
    transform = flattened(Chain([stage for own in mappings for stage in stages_of(own.transform)]))
    spaces: dict[Side, Space] = {"fixed": mappings[0].spaces["fixed"], "moving": mappings[-1].spaces["moving"]}
    inputs = files_among(*([*own.inputs, *(space.file for space in own.spaces.values())] for own in mappings))
    return Mapping(transform, spaces, is_itk=any(own.is_itk for own in mappings), inputs=inputs)


def _require_a_joint(first: Mapping, second: Mapping, number: int) -> None:
    """Refuse two links that seem to be in the wrong order or direction.

    Two images of one space may have any grids, so the ends that meet need not match. But if they do not, and other ends
    do, a link is misplaced.
    """
    if first.transform.dimension != second.transform.dimension:
        raise InputError(f"Of links {number} and {number + 1}, one is 2D and the other 3D.")

    def meet(end: Side, start: Side) -> bool:
        grids = first.spaces[end].grid, second.spaces[start].grid
        return grids[0] is not None and grids[1] is not None and grids[0].matches(grids[1])

    end, start = first.spaces["moving"].grid, second.spaces["fixed"].grid
    if end is None or start is None or meet("moving", "fixed"):
        return
    require_same_unit(end, start, f"The images at which links {number} and {number + 1} meet")
    cures = {"Swap the two": meet("fixed", "moving"), "Invert the second": meet("moving", "moving")}
    cures["Invert the first"] = meet("fixed", "fixed")
    if (cure := next((cure for cure, fits in cures.items() if fits), None)) and not _is_within_one_grid(first, second):
        raise InputError(f"The moving image of link {number} is not the fixed image of link {number + 1}. {cure}.")


def _is_within_one_grid(*mappings: Mapping) -> bool:
    """Whether any link has the same grid at both ends. A match with its other end then proves nothing."""
    grids = ([space.grid for space in mapping.spaces.values()] for mapping in mappings)
    return any(first is not None and second is not None and first.matches(second) for first, second in grids)


def _stored(path: Path) -> Mapping | list | None:
    """The results in a folder, or the one whose transform a file is."""
    if path.is_dir():
        if not (summary := read_summary(path)):
            raise InputError(f"{path} holds no result. Pass a folder that has a summary.json, or a transform's file.")
        results = list(load_results(path, summary).values())
        return results if "members" in summary else results[0]
    return load_results(path.parent, read_summary(path.parent), path.name).get(path.name)


def _of_another_tool(source: Any, format: str | None, spaces: dict[Side, Space]) -> list[Mapping]:
    """One mapping, or one for each frame."""
    if not isinstance(source, str | os.PathLike):
        return [Mapping(as_transform(source), {"fixed": Space(), "moving": Space()})]
    path, grids = Path(source), [spaces.get(side, Space()).grid for side in OTHER]
    if path.is_file() and (format := format or matrix_format(path)) in MATRIX_FORMATS:
        stored = read_matrix(path, format, *grids)
        transforms, grids = [as_transform(stored.matrix)], list(stored.grids)
    else:
        transforms, grids = read_transforms(path), [None, None]
    is_by_sform = format == "freesurfer" or is_niftyregs(path)
    ends = {side: Space(grid, is_by_sform=is_by_sform) for side, grid in zip(OTHER, grids, strict=True)}
    return [Mapping(transform, dict(ends), inputs=files_among(path)) for transform in transforms]


def _with_images(mapping: Mapping, spaces: dict[Side, Space]) -> Mapping:
    for side, space in spaces.items():
        if space.grid is not None and space.grid.dimension != mapping.transform.dimension:
            raise InputError(f"The transform is {mapping.transform.dimension}D, unlike the {side} image.")
    mapping = _out_of_sforms(mapping, spaces)
    return replace(mapping, spaces={side: _joined(own, spaces.get(side)) for side, own in mapping.spaces.items()})


def _out_of_sforms(mapping: Mapping, images: dict[Side, Space]) -> Mapping:
    """Let a transform that places these images by their sforms place them as we do."""
    for side, space in images.items():
        grid = space.grid
        if not mapping.spaces[side].is_by_sform or space.is_by_sform or grid is None:
            continue
        stages, change = stages_of(mapping.transform), to_sform(grid)
        if grid.dimension == mapping.transform.dimension and not np.allclose(change, np.eye(len(change)), atol=1e-4):
            stages = [Affine(change), *stages] if side == "fixed" else [*stages, Affine(change).inverse()]
        transform = flattened(Chain(stages)) if len(stages) > 1 else stages[0]
        mapping = replace(mapping, transform=transform, spaces=mapping.spaces | {side: space})
    return mapping


def _joined(known: Space, given: Space | None) -> Space:
    """Add the given images to a stored space. Its recorded grid stays, and they are placed on it."""
    if given is None or known.grid is None:
        return given or known
    return replace(known, image=given.image, file=given.file, checksum=None)
