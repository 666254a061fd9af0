"""Pipelines of stock ITK classes."""

import itk
import numpy as np

import itk_hdmi as hdmi
from itk_hdmi.geometry.with_itk import itk_array, values_of


def to_itk(image, dtype=np.float32):
    image = image if isinstance(image, hdmi.Image) else hdmi.Image.from_sitk(image)
    return hdmi.Image(image.pixels.astype(dtype), image.grid, "itk").as_given()


def new_metric(image, **keywords):
    return hdmi.HDMIImageToImageMetricv4[type(image), type(image)].New(**keywords)


def ready_metric(fixed, moving, transform, **keywords):
    metric = new_metric(fixed, FixedImage=fixed, MovingImage=moving, MovingTransform=transform, **keywords)
    metric.Initialize()
    return metric


def estimator(metric, kind="PhysicalShift"):
    return getattr(itk, f"RegistrationParameterScalesFrom{kind}")[type(metric)].New(Metric=metric)


def regular_step(metric, iterations=60, kind="PhysicalShift"):
    return itk.RegularStepGradientDescentOptimizerv4[itk.D].New(
        LearningRate=0.7,
        MinimumStepLength=1e-3,
        NumberOfIterations=iterations,
        RelaxationFactor=0.7,
        GradientMagnitudeTolerance=1e-9,
        ScalesEstimator=estimator(metric, kind),
    )


def pipeline(fixed, moving, metric, optimizer, transform, shrink=(2, 1), sigmas=None):
    registration = itk.ImageRegistrationMethodv4[type(fixed), type(moving)].New(
        FixedImage=fixed, MovingImage=moving, Metric=metric, Optimizer=optimizer, InitialTransform=transform
    )
    registration.SetNumberOfLevels(len(shrink))
    registration.SetShrinkFactorsPerLevel(list(shrink))
    registration.SetSmoothingSigmasPerLevel(list(sigmas or [factor - 1 for factor in shrink]))
    return registration


def parameters(transform):
    return values_of(transform.GetParameters())


def set_parameters(transform, values):
    transform.SetParametersByValue(itk_array(values))
    return transform
