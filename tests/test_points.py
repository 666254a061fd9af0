"""Files of points, in the forms that people save."""

import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import bent_heads, mapped, oblique_grid, rigid

import itk_hdmi as hdmi
from itk_hdmi.io.points import read_points

POINTS = np.array([[12.5, -3.25, 7], [1040.75, 2, -0.5]])
TABLES = {
    "plain": "name,x,y,z\na,12.5,-3.25,7\nb,1040.75,2,-0.5\n",
    "semicolons and decimal commas": "name;x;y;z\r\na;12,5;-3,25;7\r\nb;1040,75;2;-0,5\r\n",
    "semicolons and points": "name;x;y;z\na;12.5;-3.25;7\nb;1040.75;2;-0.5",
    "a byte-order mark": "\ufeffX,Y,Z\n12.5,-3.25,7\n1040.75,2,-0.5\n",
    "titles": "sep=,\nLandmarks, visit 2,,\n\nname,x,y,z\n,,,\na,12.5,-3.25,7\n\nb,1040.75,2,-0.5\nc,,,\n",
    "tabs and units": "\tX (mm)\tY (mm)\tZ (mm)\n1\t12.5\t-3.25\t7\n2\t1040.75\t2\t-0.5\n",
    "quoted decimal commas": 'x,y,z\n"12,5","-3,25",7\n"1040,75",2,"-0,5"\n',
    "thousands": 'x,y,z\n12.5,−3.25,7\n"1,040.75",2,-0.5\n',
    "thousands with semicolons": "x;y;z\n12,5;-3,25;7\n1.040,75;2;-0,5\n",
    "another order": "pos_z, pos_x, note, pos_y\n7, 12.5, a, -3.25\n-0.5, 1040.75, b, 2\n",
    "no header": "12.5,-3.25,7\n1040.75,2,-0.5\n",
    "no header, with semicolons": "12,5;-3,25;7\n1040,75;2;-0,5\n",
    "NumPy's": "# points\n1.25e+01 -3.25e+00 7.0e+00\n1.04075e+03 2.0e+00 -5.0e-01\n",
    "RAS by its header": "label,r,a,s\na,-12.5,3.25,7\nb,-1040.75,-2,-0.5\n",
    "Slicer's": "# Markups fiducial file version = 4.10\n# CoordinateSystem = 0\n"
    "# columns = id,x,y,z,ow,ox,oy,oz,label\n"
    "p0,-12.5,3.25,7,0,0,0,1,a\np1,-1040.75,-2,-0.5,0,0,0,1,b\n",
}
DOUBTFUL = {
    "x\ty\tz\n1,250\t3,500\t7\n": "decimal one or one for thousands",
    "x;y;z\n1.250;3;7\n": "decimal one or one for thousands",
    "x,y,z\n12,5,-3,25,7\n": "more cells",
    "x,y,z\n1,2,3\nabout 4,2,3\n": "Row 3 has 'about 4'",
    "x,y,z\n1,2,3\n,2,3\n": "Row 3 lacks",
    "name,x,y,z\na,1,2,3\nTotal,1,2,3\n": "sum up",
    "x,y\n1,2\n": "no column for z",
    "a_x,a_y,a_z,b_x,b_y,b_z\n1,2,3,4,5,6\n": "a_x a_y a_z or b_x b_y b_z",
    "axis-0,axis-1,axis-2\n1,2,3\n": "No row names",
    "1,12.5,3,4\n": "No row names",
    "x [µm],y [µm],z [µm]\n1,2,3\n": "are in µm",
    "x,y,z\n": "no row with a point",
    "x,y,z\n1,2,3".encode("utf-16").decode("latin-1"): "UTF-8",
}


@pytest.fixture
def file(tmp_path):
    def write(text, name="in.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def physical(path, dimension=3, **options):
    return read_points(path, dimension, **options).to_physical(None, None)


@pytest.mark.parametrize("form", TABLES)
def test_every_form_gives_the_same_points(form, file, tmp_path):
    assert hdmi.carry_points(rigid(3), file(TABLES[form]), tmp_path / "out.csv", to="moving") == 2
    np.testing.assert_allclose(physical(tmp_path / "in.csv"), POINTS)
    np.testing.assert_allclose(physical(tmp_path / "out.csv"), mapped(rigid(3), POINTS), atol=1e-6)


@pytest.mark.parametrize("text", DOUBTFUL)
def test_what_is_in_doubt_gets_a_message(text, file):
    with pytest.raises(hdmi.InputError, match=DOUBTFUL[text]):
        physical(file(text))


def test_options_settle_a_doubt(file):
    assert physical(file("x;y;z\n1.250;3;7\n"), decimal=",").tolist() == [[1250, 3, 7]]
    assert physical(file("a,b,c\n1,2,3\n"), columns=["c", "B", "a"]).tolist() == [[3, 2, 1]]
    assert physical(file("p,1,2,3\n"), columns=["2", "3", "4"]).tolist() == [[1, 2, 3]]


def test_the_command_takes_those_options(command, file):
    file("c;b;a\n1.250;3;7\n")
    sitk.WriteTransform(sitk.TranslationTransform(3, [1, 2, 3]), "t.tfm")
    assert (
        command("points", "t.tfm", "in.csv", "--to", "fixed", "--decimal", ".", "--columns", *"abc", "-o", "o.csv")[0]
        == 0
    )
    assert np.loadtxt("o.csv", delimiter=";", skiprows=1).tolist() == [-1.75, 1, 6]


def test_all_else_is_kept_byte_for_byte(file, tmp_path):
    text = 'Pr\xe9-op\r\nname;x;y;note\r\n007;{};{};"a;\nb"\r\n\r\nc;;;caf\xe9\r\n'
    hdmi.carry_points(
        sitk.TranslationTransform(2, [1, 2]),
        file(text.format("1,5", 2).encode("cp1252")),
        tmp_path / "o.csv",
        to="moving",
    )
    assert (tmp_path / "o.csv").read_bytes() == text.format("2,500000", "4,000000").encode("cp1252")


def test_pixels_and_ras_by_the_command(command, file):
    grids = oblique_grid([9, 8, 7], 1), oblique_grid([6, 7, 8], 2)
    fixed, moving = (grid.stamp(sitk.Image(grid.size.tolist(), sitk.sitkUInt8)) for grid in grids)
    for name, thing in {"f.mha": fixed, "m.mha": moving}.items():
        sitk.WriteImage(thing, name)
    sitk.WriteTransform(truth := rigid(3), "t.tfm")
    file("x,y,z\n1,2,3\n")
    assert "grid" in command("points", "t.tfm", "in.csv", "--to", "moving", "--coordinates", "pixel", "-o", "o.csv")[1]
    in_pixels = moving.TransformPhysicalPointToContinuousIndex(
        truth.TransformPoint(fixed.TransformIndexToPhysicalPoint([1, 2, 3]))
    )
    for coordinates, expected in {
        "pixel": in_pixels,
        "ras": np.multiply(truth.TransformPoint([-1, -2, 3]), [-1, -1, 1]),
    }.items():
        options = "--fixed", "f.mha", "--moving", "m.mha", "--coordinates", coordinates, "--overwrite"
        assert command("points", "t.tfm", "in.csv", "--to", "moving", *options, "-o", "o.csv")[0] == 0
        np.testing.assert_allclose(np.loadtxt("o.csv", delimiter=",", skiprows=1), expected, atol=1e-5)
    assert "is an input" in command("points", "t.tfm", "in.csv", "--to", "fixed", "-o", "in.csv", "--overwrite")[1]


def as_table(points, labels):
    cells = [
        ['"' + label.replace('"', '""') + '"', *(repr(v).replace(".", ",") for v in point)]
        for point, label in zip(points, labels, strict=False)
    ]
    return "label;x;y\n" + "".join(";".join(row) + "\n" for row in cells)


def as_fcsv(points, labels):
    rows = [f"p{number},{x!r},{y!r},0\n" for number, (x, y) in enumerate(points)]
    return "# Markups fiducial file version = 5.2\n# CoordinateSystem = LPS\n# columns = id,x,y,z\n" + "".join(rows)


def as_markups(points, labels):
    marks = [{"label": label, "position": [*point, 0]} for point, label in zip(points, labels, strict=False)]
    return json.dumps({"markups": [{"type": "Fiducial", "coordinateSystem": "RAS", "controlPoints": marks}]})


def as_geojson(points, labels):
    shapes = {"type": "MultiPolygon", "coordinates": [[points]]}, {"type": "Point", "coordinates": points[0]}
    return json.dumps([{"type": "Feature", "geometry": shape, "properties": {"name": labels[0]}} for shape in shapes])


@pytest.mark.parametrize(
    ("suffix", "text_of"), [(".csv", as_table), (".fcsv", as_fcsv), (".mrk.json", as_markups), (".geojson", as_geojson)]
)
def test_each_format_goes_there_and_back(suffix, text_of, tmp_path):
    fixed, moving, truth = bent_heads(2)
    mapping, (source, there, back) = (
        hdmi.load(truth, fixed=fixed, moving=moving),
        (tmp_path / f"{n}{suffix}" for n in "abc"),
    )
    coordinate = st.floats(*(20, 100) if suffix == ".geojson" else (-40, 40))
    label = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6)

    @settings(max_examples=25, derandomize=True, deadline=None, database=None)
    @given(
        st.lists(st.lists(coordinate, min_size=2, max_size=2), min_size=1, max_size=5),
        st.lists(label, min_size=5, max_size=5),
    )
    def check(points, labels):
        source.write_bytes(text_of(points, labels).encode())
        hdmi.carry_points(mapping, source, there, to="moving", overwrite=True)
        hdmi.carry_points(mapping, there, back, to="fixed", overwrite=True)
        first, second, third = (
            read_points(own, 2).to_physical(None, lambda: mapping.fixed_grid) for own in (source, there, back)
        )
        np.testing.assert_allclose(second, mapped(truth, first), atol=1e-5)
        np.testing.assert_allclose(third, first, atol=0.02)
        assert read_points(back, 2).with_points(first) == read_points(source, 2).with_points(first)

    check()


def test_annotations_of_a_finer_copy_count_from_the_pixels_corners(command):
    for name, side in {"small": 40, "large": 160}.items():
        sitk.WriteImage(
            sitk.GetImageFromArray(np.random.default_rng(0).integers(255, size=(side, side), dtype="u1")), f"{name}.png"
        )
    hdmi.register("small.png", "small.png", "translation", search=False).save("same")
    sitk.WriteTransform(sitk.ScaleTransform(2, [2, 2]), "same/fixed_to_moving.tfm")
    Path("a.geojson").write_text('{"type": "Point", "coordinates": [22, 42], "bbox": [0, 0, 1, 1]}')
    assert command("points", "same", "a.geojson", "--to", "moving", "--fixed", "large.png", "-o", "b.geojson")[0] == 0
    assert json.loads(Path("b.geojson").read_text()) == {"type": "Point", "coordinates": [10.5, 20.5]}


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("kind", ["translation", "rigid", "similarity", "affine"])
def test_landmarks_give_the_least_squares_fit(kind, dimension):
    rng = np.random.default_rng(0)
    points = rng.normal(0, 30, (7, dimension))
    targets = 1.2 * mapped(rigid(dimension, 9), points) + rng.normal(0, 1, points.shape)
    fit = hdmi.from_landmarks(points, targets, kind)
    np.testing.assert_allclose(fit.residuals, np.linalg.norm(mapped(fit.fixed_to_moving, points) - targets, axis=1))
    found = fit.fixed_to_moving
    for nudge in 1e-3 * rng.normal(size=(20, found.GetNumberOfParameters())):
        (other := sitk.Transform(found)).SetParameters((found.GetParameters() + nudge).tolist())
        assert np.square(mapped(other, points) - targets).sum() > np.square(fit.residuals).sum()
    assert (
        found.GetNumberOfParameters()
        == {"translation": (2, 3), "rigid": (3, 6), "similarity": (4, 7), "affine": (6, 12)}[kind][dimension - 2]
    )


@pytest.mark.parametrize(
    ("points", "targets", "message"),
    [(np.outer([1, 2, 3], [1, 1, 2]),) * 2 + ("one line",), (np.eye(3), np.eye(3)[:2], "3 fixed points and 2")],
)
def test_landmarks_that_cannot_be_fitted(points, targets, message):
    with pytest.raises(hdmi.InputError, match=message):
        hdmi.from_landmarks(points, targets)
