"""Templates and fused labels on eight subjects' hippocampi, beside ANTsPy."""

from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import peers
import SimpleITK as sitk
from measuring import header, row, run_parts, timed
from numpy.typing import NDArray
from problems import data

import itk_hdmi as hdmi

LABELS = (1, 2)  # the front and the back


def _subjects() -> list[tuple[Path, Path]]:
    images = sorted(data("hippocampus").glob("*[0-9].nii.gz"))
    return [(path, path.with_name(path.name.replace(".nii", "_labels.nii"))) for path in images]


def _for_ants() -> list[tuple[Any, Any]]:
    """The subjects' intensities differ a thousandfold, so they are brought to one scale for it."""
    import ants

    pairs = [[ants.image_read(str(path)) for path in subject] for subject in _subjects()]
    return [(image / np.quantile(image.numpy(), 0.99), labels) for image, labels in pairs]


def _dice(first: NDArray, second: NDArray) -> float:
    """The mean over the labels."""
    regions = [(first == name, second == name) for name in LABELS]
    return float(np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in regions]))


def _by_syn(fixed: Any, image: Any, labels: Any) -> NDArray:
    import ants

    with TemporaryDirectory() as folder:
        files = ants.registration(fixed, image, "SyN", outprefix=f"{folder}/")["fwdtransforms"]
        return ants.apply_transforms(fixed, labels, files, "nearestNeighbor").numpy().T


def _majority(votes: list[NDArray]) -> NDArray:
    return np.argmax([np.equal(votes, name).sum(axis=0) for name in (0, *LABELS)], axis=0)


def fusion() -> None:
    """Each subject is labelled from the other seven."""
    subjects, theirs, figures = _subjects(), _for_ants(), []
    header("Subject", "Our Dice", "SyN and a majority", "Our time (s)", "SyN's")
    for number, (image, labels) in enumerate(subjects):
        truth, others = hdmi.read_image(labels).pixels[..., 0], [n for n in range(len(subjects)) if n != number]
        own_time, ours = timed(lambda i=image, o=others: hdmi.fuse_labels(i, [subjects[n] for n in o]))
        their_time, votes = timed(lambda f=theirs[number][0], o=others: [_by_syn(f, *theirs[n]) for n in o])
        figures.append(
            (_dice(sitk.GetArrayFromImage(ours), truth), _dice(_majority(votes), truth), own_time, their_time)
        )
        row(image.name[12:15], *figures[-1])
    row("Mean", *np.mean(figures, axis=0))


def template() -> None:
    """ANTs gives only the template. Registering its members to that is not counted in its time."""
    import ants

    (images, labels), theirs = zip(*_subjects(), strict=True), _for_ants()
    header("Template", "Mean pairwise Dice", "Time (s)")
    for seed in range(3):
        seconds, built = timed(lambda seed=seed: hdmi.build_template(images, seed=seed))
        moved = [
            sitk.GetArrayFromImage(result.resample(own)) for result, own in zip(built.results, labels, strict=True)
        ]
        row(f"ours, seed {seed}", np.mean([_dice(*pair) for pair in combinations(moved, 2)]), seconds)
        seconds, mean = timed(peers.silently(lambda: ants.build_template(image_list=[image for image, _ in theirs])))
        moved = [_by_syn(mean, *subject) for subject in theirs]
        row("ANTs", np.mean([_dice(*pair) for pair in combinations(moved, 2)]), seconds)


if __name__ == "__main__":
    run_parts(__doc__, fusion, template)
