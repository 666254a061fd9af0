"""Mosaics and series of volumes, through dcm2niix, which knows how each maker orders and times them.

Their axes are then those of its NIfTI files, so the b-vectors that it writes fit them.
"""

import os
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ....errors import InputError
from .. import nifti
from ..stored import Stored


def read(paths: list[Path], volumes: int) -> Stored:
    """It is refused unless it comes out as one image, with so many volumes."""
    import dcm2niix

    with TemporaryDirectory() as scratch:
        (listing := Path(scratch, "files.txt")).write_bytes(b"".join(os.fsencode(p.absolute()) + b"\n" for p in paths))
        options = "-g", "i", "-b", "n", "-z", "n", "-s", "y", "-f", "series", "-o", scratch
        run = subprocess.run([dcm2niix.bin, *options, listing], capture_output=True, text=True, errors="replace")
        made = sorted(Path(scratch).glob("*.nii"))
        if run.returncode or not made:
            errors = [line for line in (run.stderr + run.stdout).splitlines() if line.startswith("Error")]
            raise InputError(f"dcm2niix cannot convert it ({' '.join(errors[:1])}). Pass the whole series.")
        stored = nifti.read(made[0])
    if len(made) > 1 or (stored.grid.size[3:].prod(), stored.grid.dimension > 2) != (volumes, True):
        raise InputError(
            "Its volumes are not one series: they are echoes, or magnitudes and phases, or some are repeated. Convert "
            "it with dcm2niix, and pass one of its files."
        )
    return replace(stored, series="time series") if volumes > 1 else stored
