"""What the developers' pages say: imports point down, and a user's own parts work."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pytest
import reference
import SimpleITK as sitk
from scenes import assert_slope, error, rigid_heads

import itk_hdmi as hdmi
from itk_hdmi.geometry.from_sitk import from_sitk

PACKAGE = Path(hdmi.__file__).parent
DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "architecture.md").read_text("utf-8")


def imports():
    """For each module, the modules of the package that it imports anywhere."""
    names = {path: ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in PACKAGE.rglob("*.py")}
    modules, found = {name.removesuffix(".__init__") for name in names.values()}, {}
    for path, name in names.items():
        imported = found[name.removesuffix(".__init__")] = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                imported |= {f"{base}.{one.name}" if f"{base}.{one.name}" in modules else base for one in node.names}
    return found


def test_imports_point_down_and_form_no_cycle():
    rows = re.findall(r"^\| [\w ]+ \| (`.*`) \|", PAGE.partition("## One engine")[0], re.MULTILINE)
    depth = {name: number for number, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} <= depth.keys()
    graph = imports()
    TopologicalSorter(graph).prepare()
    for module, others in graph.items():
        for other in others if module != "itk_hdmi" and "__main__" not in module else ():
            assert depth.get(other.split(".")[1], np.inf) >= depth.get(module.split(".")[1], 0), (module, other)


def test_nothing_above_the_images_touches_their_arrays():
    """The pixels of a raster are a bounded copy."""
    for folder in ("similarity", "engine", "start", "quality", "results", "recipes"):
        for path in (PACKAGE / folder).rglob("*.py"):
            lines = [line for line in path.read_text("utf-8").splitlines() if re.search(r"\.pixels\b", line)]
            assert all(re.search(r"(raster|middle)\.pixels", line) for line in lines), path


@pytest.fixture(scope="module")
def own():
    """The classes of the page."""
    tree = ast.parse("".join(re.findall(r"```python\n(.*?)```", (DOCS / "extending.md").read_text("utf-8"), re.DOTALL)))
    tree.body = [node for node in tree.body if isinstance(node, ast.ClassDef | ast.Import | ast.ImportFrom)]
    exec(compile(tree, "extending.md", "exec"), names := {})
    return names


def test_the_gradient_goes_through_a_users_feature_measure_and_transform(own):
    parts = {"features": own["SquashedPatch"]() + hdmi.features.Gradient(), "measure": own["ConditionalEntropy"]()}
    criterion = hdmi.Criterion(*rigid_heads(3)[:2], samples=400, **parts)
    value, gradient = criterion.value_and_gradient(own["Shear"](0.1))
    assert value == pytest.approx(
        criterion.value(sitk.AffineTransform([1, 0.1, 0, 0, 1, 0, 0, 0, 1], [0] * 3)), abs=1e-4
    )
    assert_slope(
        lambda amount: reference.criterion(criterion._objective, criterion._samples, own["Shear"](*amount)),
        [0.1],
        gradient,
    )


def test_a_users_feature_and_measure_align_a_group_and_bend_a_pair(own):
    *images, truth = rigid_heads(2)
    first, second = hdmi.register_group(images, features=own["SquashedPatch"]())
    assert error(sitk.CompositeTransform([second.fixed_to_moving, first.moving_to_fixed]), truth) < 0.3
    assert error(hdmi.register(*images, "bspline", measure=own["ConditionalEntropy"]()).fixed_to_moving, truth) < 1


def test_a_results_transform_maps_inverts_chains_and_saves(tmp_path):
    *images, truth = rigid_heads(2)
    transform, points = hdmi.register(*images, "bspline", effort=0.2).transform, np.array([[3.0, 5], [-20, 11]])
    np.testing.assert_allclose(transform.map(points), from_sitk(truth).map(points), atol=0.5)
    np.testing.assert_allclose(transform.then(transform.inverse()).map(points), points, atol=0.01)
    with pytest.raises(hdmi.InputError, match="shape"):
        transform.map([[1, 2, 3]])
    transform.save(tmp_path / "a.h5")
    np.testing.assert_allclose(
        sitk.ReadTransform(tmp_path / "a.h5").TransformPoint(points[0]), transform.map(points)[0]
    )
