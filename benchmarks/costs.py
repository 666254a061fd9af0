"""Time and memory of whole runs."""

import tempfile
from functools import partial

import numpy as np
import peers
import SimpleITK as sitk
from measuring import best_times, header, peak_memory, row, run_parts, timed
from problems import Trial, data, load
from scipy.ndimage import gaussian_filter

import itk_hdmi as hdmi


def brainweb() -> None:
    """The T1 volume against the PD one that is turned by 10° and shifted by 15 mm."""
    names = "brainweb/t1.mha", "brainweb/pd_rot10_tx15.mha"
    fixed, moving = map(load, names)
    points = fixed.grid.to_physical(fixed.grid.indices_at(np.flatnonzero(fixed.pixels > 40)[::2000]))
    truth = sitk.ReadTransform(data("brainweb/truth_fixed_to_pd_rot10_tx15.tfm"))
    trial = Trial(fixed, moving, points, np.array([truth.TransformPoint(point) for point in points.tolist()]))
    their_error = np.linalg.norm(peers.elastix(trial)() - trial.targets, axis=1).mean()
    ours, theirs = best_times([lambda: hdmi.register(fixed, moving), lambda: peers.elastix(trial)])
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["register", *(str(data(name)) for name in names), "-qo", folder]
        seconds, (peak, _) = timed(lambda: peak_memory(f"from itk_hdmi.interfaces.cli import main; main({arguments})"))
        error = trial.error(sitk.ReadTransform(f"{folder}/fixed_to_moving.tfm"))
    print(f"\nregister: {error:.3f} mm in {ours:.2f} s. elastix: {their_error:.3f} mm in {theirs:.2f} s.")
    print(f"The command, with its files and report: {seconds:.1f} s and {peak / 1e9:.2f} GB.")


def through_itk() -> None:
    """The same samples and transform. ITK's C++ calls the metric, and sizes the derivative."""
    import itk

    header("One value and gradient", "Criterion (ms)", "Through ITK (ms)", "Ratio")
    for names, kind in [
        (("itk_2d/BrainT1Slice.png", "itk_2d/BrainProtonDensitySlice.png"), itk.Euler2DTransform),
        (("brainweb/t1.mha", "brainweb/pd.mha"), itk.Euler3DTransform),
    ]:
        fixed, moving = (peers.grey(load(name), "itk") for name in names)
        transform, derivative = kind[itk.D].New(), itk.Array[itk.D]()
        criterion = hdmi.Criterion(fixed, moving, samples=4096, batch_size=1024)
        metric = hdmi.HDMIImageToImageMetricv4[type(fixed), type(moving)].New(
            FixedImage=fixed, MovingImage=moving, MovingTransform=transform, NumberOfScales=1
        )
        metric.Initialize()
        from_cpp = itk.ObjectToObjectMetricBaseTemplate[itk.D].GetDerivative
        direct, hooked = best_times(
            [partial(criterion.value_and_gradient, transform), partial(from_cpp, metric, derivative)], 100
        )
        row(f"{fixed.GetImageDimension()}D", 1000 * direct, 1000 * hooked, hooked / direct)


def large_pair(shape: tuple[int, ...], channels: int, dtype: str) -> list[hdmi.Image]:
    """Coarse and fine texture, cheap to make at any size. The second is recoloured, and shifted by 2% of a side."""
    rng, side = np.random.default_rng(0), 96 if len(shape) == 3 else 400
    coarse = gaussian_filter(rng.normal(size=(*[side] * len(shape), channels)), [2] * len(shape) + [0])
    coarse = (coarse / coarse.std() * 25 + 100).clip(0, 200).astype(dtype)
    fine = gaussian_filter(rng.normal(size=[side] * len(shape)), 1, mode="wrap")
    fine = (fine / fine.std() * 8 + 25).clip(0, 50).astype(dtype)[..., None]
    images = []
    for shift in (0, 0.02):
        places = [np.arange(size) + round(shift * size) for size in shape]
        pixels = coarse[np.ix_(*((place * side // len(place)) % side for place in places))]
        pixels += fine[np.ix_(*(place % side for place in places))]
        images.append(hdmi.Image.from_array(np.subtract(250, pixels, out=pixels) if shift else pixels, channel_axis=-1))
    return images


def report_on_large_pair(shape: tuple[int, ...], channels: int, dtype: str, transform: str) -> None:
    images = large_pair(shape, channels, dtype)
    spacing = {"grid_spacing": np.array(shape[::-1]) / 20} if transform == "bspline" else {}
    seconds, result = timed(lambda: hdmi.register(*images, transform, **spacing))
    centre, shift = images[0].grid.center, np.round(0.02 * np.array(shape[::-1]))
    print(seconds, np.linalg.norm(result.fixed_to_moving.TransformPoint(centre.tolist()) - centre + shift))


def large() -> None:
    header("Pair", "Transform", "Time (s)", "Peak, with the images (GB)", "Error (pixels)")
    for case in [
        ((3162, 3162), 3, "uint8", "rigid"),
        ((10_000, 10_000), 3, "uint8", "rigid"),
        ((139, 238, 238), 1, "float32", "rigid"),
        ((300, 512, 512), 1, "float32", "rigid"),
        ((300, 512, 512), 1, "float32", "bspline"),
    ]:
        peak, printed = peak_memory(f"from costs import *; report_on_large_pair(*{case})")
        seconds, error = map(float, printed.split())
        row(f"{' × '.join(map(str, case[0][::-1]))}, {case[1]} × {case[2]}", case[3], seconds, peak / 1e9, error)


if __name__ == "__main__":
    run_parts(__doc__, brainweb, through_itk, large)
