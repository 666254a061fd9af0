"""Gradients against finite differences, from single measures to whole transforms."""

import numpy as np
import pytest
import reference
import SimpleITK as sitk
from scenes import assert_slope, asymmetric_pair, mapped, oblique_grid, patchwork, rigid_heads, texture

import itk_hdmi as hdmi
from itk_hdmi import features, measures
from itk_hdmi.features.base import View
from itk_hdmi.features.reading import FeatureReader
from itk_hdmi.geometry.from_sitk import from_sitk
from itk_hdmi.images.raster import Raster

MEASURES = [
    measures.MutualInformation(),
    measures.MutualInformation(k=1, accuracy=0),
    measures.NormalizedMutualInformation(),
    measures.EntropyCorrelationCoefficient(),
    measures.ExclusiveInformation(),
    measures.RenyiInformation(alpha=0.9),
    measures.RenyiInformation(alpha=1.3, method="calibrated"),
    measures.RenyiJointEntropy(alpha=0.8),
    measures.RenyiJointEntropy(method="mst"),
    measures.JensenDifference(alpha=0.8),
    measures.JensenDifference(method="mst"),
]
FEATURES = [
    features.Intensity(),
    *(features.Neighborhood(normalize=kind) for kind in ("none", "mean", "contrast")),
    features.Intensity() + 0.5 * features.Gradient(),
    features.GaussianDerivatives(),
    features.LocalInvariants(),
    features.Haar(),
    features.PrincipalComponents(),
    features.IndependentComponents(count=4),
]


@pytest.mark.parametrize("measure", [*MEASURES, measures.RegionalMutualInformation()], ids=repr)
def test_a_measures_gradient(measure):
    rng = np.random.default_rng(0)
    first, x = rng.integers(0, 3, (301, 1)) + 0.0, rng.normal(size=(301, 3))
    y = np.sin(x[:, :2]) + rng.normal(0, 0.3, (301, 2))
    given = [first, x] if isinstance(measure, measures.RegionalMutualInformation) else [x]
    value, gradient = measure.value_and_gradient(*given, y)
    assert_slope(lambda y: measure.value_and_gradient(*given, y)[0], y, gradient)
    assert value > measure.value_and_gradient(*given, rng.permutation(y))[0]


def test_measures_share_their_values_with_the_estimators():
    x, y = np.hsplit(np.random.default_rng(0).normal(size=(500, 5)).cumsum(axis=1), [2])
    value = measures.MutualInformation(k=1, accuracy=0).value_and_gradient(x, y)[0]
    assert value == pytest.approx(hdmi.estimators.mutual_information(x, y, method="entropies", k=1, accuracy=1e-12))
    value = measures.RenyiInformation(alpha=0.9, k=5, accuracy=0).value_and_gradient(x, y)[0]
    assert value == pytest.approx(
        hdmi.estimators.renyi_information(x, y, alpha=0.9, method="graph", k=5, accuracy=1e-12)
    )


def test_regional_information_is_the_mean_over_regions():
    rng = np.random.default_rng(0)
    labels, x = rng.integers(0, 2, 6000), rng.normal(size=6000)
    y = np.where(labels, 0.9, -0.9) * x + np.sqrt(0.19) * rng.normal(size=6000)
    value = measures.RegionalMutualInformation(accuracy=0).value_and_gradient(labels, x, y)[0]
    assert value == pytest.approx(-0.5 * np.log(0.19), abs=0.04)


def transforms(dimension):
    fixed, moving = asymmetric_pair(dimension)
    kinds = {
        2: [sitk.Euler2DTransform, sitk.Similarity2DTransform],
        3: [sitk.Euler3DTransform, sitk.Similarity3DTransform],
    }
    linear = [kind() for kind in kinds[dimension]] + [sitk.AffineTransform(dimension)]
    linear += [sitk.VersorRigid3DTransform()] * (dimension == 3)
    for transform in linear:
        transform.SetCenter(fixed.grid.center.tolist())
    splines = [sitk.BSplineTransformInitializer(moving.to_sitk(), [5, 4, 6][:dimension], order) for order in (2, 3)]
    field = sitk.DisplacementFieldTransform(hdmi.Image(np.zeros((*fixed.grid.shape, dimension)), fixed.grid).to_sitk())
    every = [sitk.TranslationTransform(dimension), *linear, *splines, field]
    for transform in every:
        nudge = np.random.default_rng(0).normal(0, 0.03, transform.GetNumberOfParameters())
        transform.SetParameters((transform.GetParameters() + nudge).tolist())
    return [*every, sitk.CompositeTransform([splines[1], field, linear[0]])]


def assert_criterions_slope(transform, **options):
    """Single precision is too coarse for differences, so those are taken of the same formula in double."""
    criterion = hdmi.Criterion(*asymmetric_pair(transform.GetDimension()), samples=300, **options)
    probe = sitk.Transform(transform)

    def value_at(parameters):
        probe.SetParameters(parameters.tolist())
        return reference.criterion(criterion._objective, criterion._samples, from_sitk(probe))

    value, gradient = criterion.value_and_gradient(transform)
    assert value == criterion.value(transform) == pytest.approx(value_at(np.array(transform.GetParameters())), abs=1e-3)
    assert_slope(value_at, transform.GetParameters(), gradient)


@pytest.mark.parametrize("transform", transforms(2) + transforms(3), ids=lambda t: f"{t.GetName()}{t.GetDimension()}")
def test_every_transform(transform):
    points = asymmetric_pair(transform.GetDimension())[0].grid.center + np.random.default_rng(0).normal(
        0, 30, (200, transform.GetDimension())
    )
    np.testing.assert_allclose(from_sitk(transform).map(points), mapped(transform, points), atol=1e-9)
    assert_criterions_slope(transform, batch_size=100)


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("feature", [*FEATURES, "given"], ids=repr)
def test_every_feature(feature, dimension):
    if feature == "given":
        own = [hdmi.Image(np.cos(image.pixels), image.grid) for image in asymmetric_pair(dimension)]
        feature = features.FeatureImages(*own, features.Gradient()) + features.Intensity()
    assert_criterions_slope(transforms(dimension)[3], features=feature)


@pytest.mark.parametrize("measure", MEASURES[2::2], ids=repr)
def test_measures_through_the_criterion(measure):
    assert_criterions_slope(transforms(2)[3], measure=measure)


@pytest.mark.parametrize("feature", FEATURES[:8], ids=repr)
def test_features_turn_with_the_transform(feature):
    """The same pixels under a turned header must read the same, up to the scale learned from each."""
    fixed = hdmi.Image.from_array(texture((60, 60), blur=4)).to_sitk()
    turn, moving = sitk.Euler2DTransform([0, 0], 1.1), sitk.Image(fixed)
    moving.SetDirection(turn.GetMatrix())
    centres, vectors = np.random.default_rng(0).uniform(15, 45, (200, 2)), []
    for image, warp in ((fixed, None), (moving, from_sitk(turn))):
        image = hdmi.Image.from_sitk(image)
        reader = FeatureReader(feature.stencils(View(Raster(image.pixels, image.grid), "fixed", np.eye(2))))
        vectors.append(reader.read(centres, warp, np.ones(200, bool)).vectors[:, : reader.width])
    assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(vectors[0].T, vectors[1].T, strict=True)) > 0.995


def test_starings_invariants_of_a_quadratic():
    from itk_hdmi.features.derivatives import _differences, _invariants

    g, h = np.array([1, -2, 0.5]), np.array([[2, 1, 0], [1, -1, 3], [0, 3, 0.5]])
    steps = _differences(3)[0]
    values = 4 + steps @ g + np.einsum("oi,ij,oj->o", steps, h, steps) / 2
    expected = [4, g @ g, g @ h @ g, g @ h @ h @ g, *(np.trace(np.linalg.matrix_power(h, n)) for n in (1, 2, 3))]
    np.testing.assert_allclose(_invariants(values[None, :, None], 3)[0].ravel(), expected)


def test_samples_stay_inside_the_mask_and_out_of_empty_background():
    fixed, moving, truth = rigid_heads(2)
    mask = np.zeros((128, 128), bool)
    mask[:, :60] = True
    criterion = hdmi.Criterion(fixed, moving, fixed_mask=mask)
    assert criterion.points[:, 0].max() < 60 - 64 - 1.5 and np.linalg.norm(criterion.points, axis=1).max() < 62
    spoiled = sitk.Image(fixed)
    spoiled[60:, :] = 1e6
    assert hdmi.Criterion(spoiled, moving, fixed_mask=mask).value(truth) == criterion.value(truth)


def test_a_raster_interpolates_as_simpleitk_does():
    grid = oblique_grid([9, 8, 7], 0)
    raster = Raster(texture(grid.shape, blur=1)[..., None], grid)
    points = grid.to_physical(np.random.default_rng(0).uniform(0, grid.size - 1, (100, 3)))
    reference = hdmi.Image(raster.pixels, grid).to_sitk()
    np.testing.assert_allclose(
        raster.read(points)[:, 0], [reference.EvaluateAtPhysicalPoint(p) for p in points.tolist()]
    )


def test_regional_batches_see_a_relation_that_varies():
    options = {"features": hdmi.features.Intensity(), "samples": 8000, "batch_size": 250}
    varying, uniform = (
        [hdmi.Criterion(*images, regional=own, **options).value(sitk.TranslationTransform(2)) for own in (False, True)]
        for images in (patchwork(), patchwork()[:1] * 2)
    )
    assert np.diff(varying) > 0.15 and np.diff(uniform) < 0.02
    with pytest.raises(hdmi.InputError, match="batch_size"):
        hdmi.Criterion(*patchwork(), regional=True)


def test_measures_add_with_weights():
    measures, (*images, truth) = hdmi.measures, rigid_heads(2)
    parts = measures.MutualInformation(), measures.JensenDifference(), measures.RegionalMutualInformation(np.tri(128))
    whole = parts[0] + 3 * (parts[1] * 2 + parts[2])
    total, *each = (hdmi.Criterion(*images, measure=own).value_and_gradient(truth) for own in (whole, *parts))
    for found, *terms in zip(total, *each, strict=True):
        np.testing.assert_allclose(found, np.dot([1, 6, 3], terms), rtol=1e-4)
    assert [part.accuracy for _, part in whole.with_accuracy(0.3).terms] == [0.3] * 3
    with pytest.raises(hdmi.InputError, match="weight"):
        -1 * whole
    with pytest.raises(hdmi.InputError, match="different label images"):
        hdmi.Criterion(*images, measure=whole + measures.RegionalMutualInformation(np.eye(128)))
