"""Opening results and other tools' transforms, and joining them into chains."""

from __future__ import annotations

import os
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..geometry.transforms import Chain, Transform, flattened
from ..images.units import require_same_unit
from ..io.images import ImageSource
from ..io.matrix_files import MATRIX_FORMATS, matrix_format, read_matrix
from ..io.transforms import as_transform
from ..outputs.folder import load_results
from ..outputs.summary import read_summary
from ..registration.mapping import OTHER, Mapping, Side, Space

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
    Result, list of Result, or Mapping
        A pair's folder gives a `Result`, and the folder of a group, series or template gives a list of them. The rest
        give a `Mapping`.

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
    mapping = found or (source if isinstance(source, Mapping) else _of_another_tool(source, format, spaces))
    for side, space in spaces.items():
        if space.grid is not None and space.grid.dimension != mapping.transform.dimension:
            raise InputError(f"The transform is {mapping.transform.dimension}D, unlike the {side} image.")
    return replace(mapping, spaces={side: _joined(own, spaces.get(side)) for side, own in mapping.spaces.items()})


def as_mapping(source: Any, **options: Any) -> Mapping:
    """As `load`, but a folder with several results is refused."""
    mapping = (
        source
        if isinstance(source, Mapping) and all(own is None for own in options.values())
        else load(source, **options)
    )
    if isinstance(mapping, list):
        raise InputError(f"{source} holds a group. Pass one member's transform file in it.")
    return mapping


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
    for number, (first, second) in enumerate(pairwise(mappings), 1):
        _require_a_joint(first, second, number)
    transform = flattened(Chain([stage for own in mappings for stage in _stages(own.transform)]))
    spaces: dict[Side, Space] = {"fixed": mappings[0].spaces["fixed"], "moving": mappings[-1].spaces["moving"]}
    return Mapping(transform, spaces, is_itk=any(own.is_itk for own in mappings))


def _stages(transform: Transform) -> list[Transform]:
    return (
        [own for stage in transform.stages for own in _stages(stage)] if isinstance(transform, Chain) else [transform]
    )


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


def _of_another_tool(source: Any, format: str | None, spaces: dict[Side, Space]) -> Mapping:
    is_file = isinstance(source, str | os.PathLike) and Path(source).is_file()
    if is_file and (format := format or matrix_format(Path(source))) in MATRIX_FORMATS:
        matrix, (fixed, moving) = read_matrix(Path(source), format, *(spaces.get(side, Space()).grid for side in OTHER))
        return Mapping(as_transform(matrix), {"fixed": Space(fixed), "moving": Space(moving)})
    return Mapping(as_transform(source), {"fixed": Space(), "moving": Space()})


def _joined(known: Space, given: Space | None) -> Space:
    """Add the given images to a stored space. Its recorded grid stays, and they are placed on it."""
    if given is None or known.grid is None:
        return given or known
    return replace(known, image=given.image, file=given.file)
