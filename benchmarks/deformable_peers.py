"""The deformable tools that we compare with. Each takes a pair, and gives a function that makes its transform."""

from collections.abc import Callable
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk
from deformable_problems import Labelled
from peers import from_ras, grey, silently
from problems import Trial

import itk_hdmi as hdmi
from itk_hdmi.geometry.transforms import Affine
from itk_hdmi.grid import Grid

Answer = Callable[[], sitk.Transform]
"""From fixed points to moving ones. Calling it is not timed."""


def _composite(linear: sitk.Transform, field: sitk.Image) -> sitk.Transform:
    return sitk.CompositeTransform([linear, sitk.DisplacementFieldTransform(sitk.Cast(field, sitk.sitkVectorFloat64))])


def syn(pair: Trial | Labelled, is_one_modality: bool) -> Answer:
    """ANTsPy's "SyN", with its defaults."""
    import ants

    fixed, moving = (ants.from_sitk(grey(image)) for image in (pair.fixed, pair.moving))
    mask = pair.fixed_mask and ants.from_sitk(grey(pair.fixed_mask))
    folder = TemporaryDirectory()
    warp, matrix = ants.registration(fixed, moving, "SyN", mask=mask, outprefix=f"{folder.name}/")["fwdtransforms"]
    return lambda kept=folder: _composite(sitk.ReadTransform(matrix), sitk.ReadImage(warp))


def greedy(pair: Trial | Labelled, is_one_modality: bool) -> Answer:
    """Affine from the centres and then deformable, by NCC or NMI. It refuses a level under 4 voxels thick."""
    from picsl_greedy import Greedy2D, Greedy3D

    dimension, thinnest = pair.fixed.grid.dimension, min(pair.fixed.grid.size.min(), pair.moving.grid.size.min())
    method, levels = Greedy2D() if dimension == 2 else Greedy3D(), int(np.clip(np.log2(thinnest / 2), 1, 3))
    metric = f"NCC {'x'.join('2' * dimension)}" if is_one_modality else "NMI"
    common = f"-V 0 -i fixed moving -m {metric} -n {'x'.join(['100', '50', '10'][:levels])}"
    images = {"fixed": grey(pair.fixed), "moving": grey(pair.moving)}
    if pair.fixed_mask is not None:
        common, images["mask"] = common + " -gm mask", grey(pair.fixed_mask)
    silently(method.execute)(f"{common} -a -ia-image-centers -o matrix", matrix=None, **images)
    silently(method.execute)(f"{common} -it matrix -o warp", warp=None)
    return lambda: _composite(Affine(from_ras(method["matrix"])).to_sitk(), method["warp"])


def convex_adam(pair: Trial | Labelled, is_one_modality: bool) -> Answer:
    """With its defaults, after our affine stage. It needs cubic voxels, which get the volume of the fixed image's."""
    import torch
    from convexAdam.convex_adam_MIND import convex_adam_pt

    linear = hdmi.register(pair.fixed, pair.moving, "affine", fixed_mask=pair.fixed_mask).sitk_transform
    own = pair.fixed.grid
    spacing = own.spacing.prod() ** (1 / 3)
    size = np.round(own.extent / spacing)
    grid = Grid.create(size, spacing, own.center - own.direction @ (size - 1) * spacing / 2, own.direction)
    like = grid.stamp(sitk.Image(grid.size.tolist(), sitk.sitkUInt8))
    fixed, moving = (
        sitk.Resample(grey(image), like, transform, sitk.sitkLinear, float(image.pixels.min()))
        for image, transform in [(pair.fixed, sitk.Transform()), (pair.moving, linear)]
    )
    steps = convex_adam_pt(fixed, moving, dtype=torch.float32, device=torch.device("cpu"))  # along the array's axes
    vectors = steps[..., ::-1] @ grid.index_to_physical[:-1, :-1].T
    return lambda: _composite(linear, grid.stamp(sitk.GetImageFromArray(vectors, isVector=True)))
