"""The command line's grammar."""

from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...engine.held import HOLDABLE
from ...engine.settings import TRANSFORMS
from ...images.resampling import INTERPOLATORS
from ...images.tensors import VECTORS
from ...io.exports import EXPORTS
from ...io.points import COORDINATES
from ...results.links import FORMATS
from ...similarity.names import FEATURES, MEASURES
from ...version import __version__
from . import applying, commands, jobs


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="itk-hdmi",
        description="Register 2D and 3D images by the mutual information of whole feature vectors.",
        epilog="Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but unreliable, 130 interrupted.",
    )
    parser.add_argument("--version", action="version", version=f"itk-hdmi {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[..., int], reads_images: bool = True) -> ArgumentParser:
        subparser = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        subparser.set_defaults(run=run)
        subparser.add_argument("-v", "--verbose", action="store_true", help="show libraries' warnings and tracebacks")
        if reads_images:
            text = "the number, modality, description or UID to pick in each DICOM folder of several series, in turn"
            subparser.add_argument("--series", dest="series_names", action="append", metavar="NAME", help=text)
        return subparser

    register = command(commands.register)
    _add_pair(register)
    _add_output(register, "DIR")
    _add_registration(register)
    _add_landmarks(register, _add_start(register), "to start from")

    demo = command(commands.demo, reads_images=False)
    _add_output(demo, "DIR", default=Path("demo-output"))
    _add_running(demo)
    demo.set_defaults(interpolation="auto", fill=None, landmarks=None)

    _add_output(command(commands.samples, reads_images=False), "DIR", default=Path("samples"))

    _add_applying(command)

    group = command(commands.group)
    group.add_argument("images", type=Path, nargs="+", help="two or more images, or one series whose last axis is time")
    _add_output(group, "DIR")
    group.add_argument("--masks", type=Path, nargs="+", metavar="MASK", help="one for each image, or one for all")
    text = "a transform for each image, or the folder of a group, to start from, unsearched"
    group.add_argument("--initial", type=Path, nargs="+", metavar="FILE", help=text)
    _add_registration(group)
    _add_hold(group)

    batch = command(commands.batch)
    batch.add_argument("fixed", type=Path)
    batch.add_argument("moving", type=Path, nargs="+")
    _add_output(batch, "DIR")
    batch.add_argument("--fixed-mask", type=Path, metavar="MASK", help="non-zero where the fixed image may be read")
    batch.add_argument("--moving-masks", type=Path, nargs="+", metavar="MASK", help="one for each moving image")
    batch.add_argument("--labels", type=Path, nargs="+", metavar="IMAGE", help="one for each, to be carried along")
    _add_workers(batch)
    _add_registration(batch)
    _add_start(batch)

    _add_jobs(command)

    profile = command(commands.profile)
    _add_pair(profile)
    _add_output(profile, "FILE")
    profile.add_argument("--motion", choices=["rotation", "shift"], default="rotation", help="(default: rotation)")
    profile.add_argument("--axis", choices=["x", "y", "z"], help="to turn about (default: z) or shift along (x)")
    profile.add_argument("--range", type=float, help="to either side, in degrees (default: 20) or physical units")
    profile.add_argument("--steps", type=int, default=41, help="(default: 41)")
    profile.add_argument("--repeats", type=int, default=8, help="sample sets behind the deviation (default: 8)")
    profile.add_argument("--initial", type=Path, metavar="FILE", help="the transform to move around")
    _add_criterion(profile)
    return parser


def _add_applying(command: Callable[[Callable[..., int]], ArgumentParser]) -> None:
    apply = command(applying.apply)
    _add_links(apply, with_images=False)
    apply.add_argument("images", type=Path, nargs="+", help="of the moving space; with --inverse, of the fixed space")
    apply.add_argument("-r", "--reference", type=Path, help="gives the output's grid (default: as the result records)")
    _add_output(apply, "FILE_OR_DIR")
    apply.add_argument("--inverse", action="store_true", help="carry from the fixed space to the moving one")
    apply.add_argument("--threads", type=int, help="(default: every core)")
    _add_resampling(apply)
    text = "of an image with a component for each axis: keep them as channels, or turn them as vectors along these axes"
    apply.add_argument("--vectors", choices=VECTORS, help=text)

    points = command(applying.points)
    _add_links(points)
    points.add_argument("points", type=Path, help="a table, Slicer's .mrk.json or .fcsv, or GeoJSON")
    points.add_argument("--to", choices=["fixed", "moving"], required=True, help="the image to carry them to")
    _add_output(points, "FILE")
    _add_coordinates(points)
    points.add_argument("--columns", nargs="+", metavar="COLUMN", help="of x, y and z, by name or by number from 1")
    points.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="if the numbers leave it open: . or ,")

    export = command(applying.export)
    _add_links(export)
    export.add_argument("--to", choices=EXPORTS, required=True)
    _add_output(export, "FILE")

    evaluate = command(applying.evaluate)
    _add_links(evaluate)
    _add_landmarks(evaluate, evaluate, "for their error")
    evaluate.add_argument("--labels", type=Path, nargs=2, metavar=("FIXED", "MOVING"), help="for their Dice")
    evaluate.add_argument("-o", "--output", type=Path, metavar="FILE", help="all figures, as JSON")
    evaluate.add_argument("--overwrite", action="store_true", help="replace an earlier file")


def _add_jobs(command: Callable[[Callable[..., int]], ArgumentParser]) -> None:
    motion = command(jobs.motion)
    motion.add_argument("series", type=Path, nargs="+", help="one image whose last axis is time, or its frames")
    _add_output(motion, "DIR")
    text = "mean (the default), the number of a frame from 0, or an image"
    motion.add_argument("--reference", type=_reference, default="mean", help=text)
    motion.add_argument("--mask", type=Path, help="non-zero on the part of the reference to follow")
    motion.add_argument("--bvecs", type=Path, metavar="FILE", help="FSL's b-vectors, to be turned with their frames")
    motion.add_argument("--radius", type=float, default=50.0, help="for the framewise displacement (default: 50)")
    _add_transform(motion, "rigid")
    _add_criterion(motion)
    _add_resampling(motion)

    template = command(jobs.template)
    template.add_argument("images", type=Path, nargs="+", help="two or more, of one modality")
    _add_output(template, "DIR")
    template.add_argument("--masks", type=Path, nargs="+", metavar="MASK", help="one for each image, or one for all")
    template.add_argument("--rounds", type=int, default=2, help="of registering to the mean (default: 2)")
    _add_workers(template)
    _add_registration(template, "dense")

    segment = command(jobs.segment)
    segment.add_argument("image", type=Path)
    segment.add_argument("seeds", type=Path, help="an image with a label wherever it is known, and 0 elsewhere")
    _add_output(segment, "FILE")
    text = "one more, on the same grid"
    segment.add_argument("--channel", type=Path, action="append", default=[], metavar="IMAGE", help=text)
    segment.add_argument("--rough", action="store_true", help="the seeds are rough outlines, and 0 is a region too")
    segment.add_argument("--mask", type=Path, help="non-zero on the part to segment")
    segment.add_argument("--features", choices=list(FEATURES), help="(default: the channels and their texture)")
    segment.add_argument("--smoothness", type=float, default=1.0, help="a factor on the cost of boundaries")
    _add_running(segment)


def _reference(text: str) -> str | int | Path:
    return text if text == "mean" else int(text) if text.removeprefix("-").isdecimal() else Path(text)


def _add_workers(parser: ArgumentParser) -> None:
    parser.add_argument("--workers", type=int, help="local processes (default: one for each core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def _add_pair(parser: ArgumentParser) -> None:
    for side in ("fixed", "moving"):
        parser.add_argument(side, type=Path, help="an image file or a DICOM folder")
        parser.add_argument(
            f"--{side}-mask", type=Path, metavar="MASK", help=f"non-zero where the {side} image may be read"
        )
        parser.add_argument(
            f"--{side}-channel",
            type=Path,
            action="append",
            default=[],
            metavar="IMAGE",
            help="one more, on the same grid",
        )


def _add_output(parser: ArgumentParser, metavar: str, default: Path | None = None) -> None:
    text = "where to write" + (f" (default: {default})" if default else "")
    parser.add_argument("-o", "--output", type=Path, metavar=metavar, required=not default, default=default, help=text)
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result")


def _add_transform(parser: ArgumentParser, default: str) -> None:
    parser.add_argument("-t", "--transform", choices=TRANSFORMS, default=default, help=f"(default: {default})")
    parser.add_argument("--grid-spacing", type=float, metavar="MM", help="between B-spline knots, in physical units")
    parser.add_argument("--stiffness", type=float, default=1.0, help="a factor on the resistance to bending")
    parser.add_argument("--effort", type=float, default=1.0, help="a factor on the samples and steps (default: 1)")


def _add_registration(parser: ArgumentParser, transform: str = "rigid") -> None:
    _add_transform(parser, transform)
    parser.add_argument("--search", action=BooleanOptionalAction, help="look widely for the start (default: yes)")
    parser.add_argument(
        "--levels",
        type=float,
        nargs="+",
        metavar="SIZE",
        help="voxel sizes as multiples of the images' own, such as 4 2 1",
    )
    _add_criterion(parser)
    _add_resampling(parser)


def _add_resampling(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--interpolation",
        choices=["auto", *INTERPOLATORS],
        default="auto",
        help="of the output image; auto (the default) is nearest for label images and linear for the rest; "
        "labels gives them smooth outlines",
    )
    parser.add_argument("--fill", type=float, help="the output's value outside the image (default: its background)")


def _add_start(parser: ArgumentParser) -> Any:
    """Gives the group of options of which only one can give the start."""
    starts = parser.add_mutually_exclusive_group()
    starts.add_argument("--initial", type=Path, metavar="FILE", help="a transform or result to start from, unsearched")
    parser.add_argument("--any-rotation", action="store_true", help="search all turns more closely, which takes longer")
    parser.add_argument("--allow-mirror", action="store_true", help="return a mirror image if that matches best")
    _add_hold(parser)
    return starts


def _add_hold(parser: ArgumentParser) -> None:
    parser.add_argument("--hold", nargs="+", choices=HOLDABLE, help="shifts and turns that stay as at the start")


def _add_landmarks(parser: ArgumentParser, group: Any, purpose: str) -> None:
    text = f"the fixed points and the moving ones, or one table with both, {purpose}"
    group.add_argument("--landmarks", type=Path, nargs="+", metavar="FILE", help=text)
    _add_coordinates(parser)


def _add_coordinates(parser: ArgumentParser) -> None:
    text = "of points whose file does not say (default: lps, but pixel for GeoJSON)"
    parser.add_argument("--coordinates", choices=COORDINATES, help=text)


def _add_links(parser: ArgumentParser, with_images: bool = True) -> None:
    text = "a result's folder, a transform's file or a warp image; inverse:PATH turns it round"
    parser.add_argument("transform", type=Path, help=text)
    text = "a further link, whose fixed image is the moving image of the one before"
    parser.add_argument("--then", type=Path, action="append", default=[], metavar="TRANSFORM", help=text)
    parser.add_argument("--from", dest="format", choices=FORMATS, help="the format of a file of bare numbers")
    for side in ("fixed", "moving") if with_images else ():
        parser.add_argument(f"--{side}", type=Path, metavar="IMAGE", help="if no summary has its grid, or a finer copy")


def _add_criterion(parser: ArgumentParser) -> None:
    parser.add_argument("--features", choices=list(FEATURES), help="(default: neighborhood)")
    parser.add_argument("--measure", choices=list(MEASURES), default="mi", help="(default: mi)")
    _add_running(parser)


def _add_running(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
    parser.add_argument("--threads", type=int, help="(default: every core)")
    parser.add_argument("-q", "--quiet", action="store_true", help="draw no progress bar")
