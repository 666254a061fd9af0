"""A pipeline of stock ITK classes, in which only the metric is ours.

    python examples/itk_pipeline.py [FIXED MOVING [TRANSFORM.tfm]]

Without arguments it registers the demo's pair.
"""

import sys
from importlib.resources import files

import itk

import itk_hdmi as hdmi


def register(fixed_path: str, moving_path: str) -> itk.Transform:
    fixed, moving = itk.imread(fixed_path, itk.F), itk.imread(moving_path, itk.F)
    ImageType, dimension = type(fixed), fixed.GetImageDimension()

    MetricType = hdmi.HDMIImageToImageMetricv4[ImageType, ImageType]  # was itk.MattesMutualInformationImageTo...
    metric = MetricType.New()

    transform = (itk.Euler2DTransform if dimension == 2 else itk.Euler3DTransform)[itk.D].New()
    transform.SetCenter(fixed.TransformIndexToPhysicalPoint([size // 2 for size in itk.size(fixed)]))
    optimizer = itk.ConjugateGradientLineSearchOptimizerv4Template[itk.D].New(
        NumberOfIterations=20,
        MaximumLineSearchIterations=6,
        ConvergenceWindowSize=4,
        MinimumConvergenceValue=1e-4,
        ScalesEstimator=itk.RegistrationParameterScalesFromPhysicalShift[MetricType].New(Metric=metric),
    )
    registration = itk.ImageRegistrationMethodv4[ImageType, ImageType].New(
        FixedImage=fixed, MovingImage=moving, Metric=metric, Optimizer=optimizer, InitialTransform=transform
    )
    registration.SetNumberOfLevels(3)
    registration.SetShrinkFactorsPerLevel([4, 2, 1])
    registration.SetSmoothingSigmasPerLevel([2, 1, 0])
    registration.Update()
    return transform


if __name__ == "__main__":
    paths = sys.argv[1:] or [str(files("itk_hdmi.data") / name) for name in ("fixed.mha", "moving.mha")]
    found = register(*paths[:2])
    print("Angles and shift:", [round(value, 3) for value in found.GetParameters()])
    if len(paths) > 2:
        itk.transformwrite([found], paths[2])
