"""Where each feature set helps: trials solved, and their median error, on some of the rigid problems."""

import numpy as np
from measuring import header, row
from problems import RIGID

import itk_hdmi as hdmi
from itk_hdmi.similarity.names import FEATURES

PROBLEMS = ("t1_t2_shaded", "flair_t1_clinical", "rgb_infrared", "blur_edges")
SEEDS = range(1000, 1003)


def cell(name: str, feature: hdmi.features.Feature) -> str:
    errors = []
    for seed in SEEDS:
        trial = RIGID[name].trial(seed)
        result = hdmi.register(trial.fixed, trial.moving, fixed_mask=trial.fixed_mask, features=feature, seed=seed)
        errors.append(trial.error(result.sitk_transform))
    solved = [error for error in errors if error < RIGID[name].tolerance]
    return f"{len(solved)}/{len(errors)}" + (f", {np.median(solved):.2f}" if solved else "")


if __name__ == "__main__":
    header("Features", *PROBLEMS)
    for label, feature in FEATURES.items():
        row(label, *(cell(name, feature) for name in PROBLEMS))
