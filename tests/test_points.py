"""Files of points, in the forms that people save."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import bent_heads, mapped, oblique_grid, rigid

import itk_hdmi as hdmi
from itk_hdmi.io.formats import write_image
from itk_hdmi.io.points import Grids, read_points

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
    "NumPy's with a header": "# x y z radius\n12.5 -3.25 7 9\n1040.75 2 -0.5 9\n",
    "pandas' with its index": ",0,1,2\n0,12.5,-3.25,7.0\n1,1040.75,2.0,-0.5\n",
    "pandas' without": "0,1,2\n12.5,-3.25,7.0\n1040.75,2.0,-0.5\n",
    "micrometres": "X µm,Y µm,Z µm\n12500,-3250,7000\n1040750,2000,-500\n",
    "micrometres in Windows' encoding": "X µm,Y µm,Z µm\n12500,-3250,7000\n1040750,2000,-500\n".encode("cp1252"),
    "metres": "x (m),y (m),z (m)\n0.0125,-0.00325,0.007\n1.04075,0.002,-0.0005\n",
    "a unit in a title": "Unit: cm\nx,y,z\n1.25,-0.325,0.7\n104.075,0.2,-0.05\n",
    "a unit in a column": "x,y,z,Unit\n12500,-3250,7000,um\n1040750,2000,-500,um\n",
    "RAS as a gene": "RAS mutants, with LPS\nx,y,z,RAS\n12.5,-3.25,7,1\n1040.75,2,-0.5,0\n",
    "RAS by a title": "# coordinates: RAS\n-12.5 3.25 7\n-1040.75 -2 -0.5\n",
    "elastix's": "point\n2\n12.5 -3.25 7\n1040.75 2 -0.5\n",
    "transformix's": "".join(
        f"Point\t{n}\t; InputIndex = [ 4 5 6 ]\t; InputPoint = [ -2.0 0.0 2.0 ]\t; OutputIndexFixed = [ 5 7 9 ]\t; "
        f"OutputPoint = [ {x} {y} {z} ]\t; Deformation = [ 2.0 4.0 6.0 ]\n"
        for n, (x, y, z) in enumerate(POINTS)
    ),
    "Plastimatch's": "# Fiducial List file o.fcsv\n# version = 2\n# color = 0.4,1,1\n# columns = label,x,y,z,sel,vis\n"
    "p-000,-12.5,3.25,7,1,1\np-001,-1040.75,-2,-0.5,1,1\n",
    "Slicer 5's": "# Markups fiducial file version = 5.6\n# CoordinateSystem = LPS\n"
    "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
    "1,12.5,-3.25,7,0,0,0,1,1,1,0,a,,,2,0\n2,0,0,0,0,0,0,1,1,1,0,b,,,3,0\n3,1040.75,2,-0.5,0,0,0,1,1,1,0,c,,,2,0\n",
    "Slicer's table": "label,l,p,s,defined\na,12.5,-3.25,7,1\nb,0,0,0,0\nc,1040.75,2,-0.5,1\n",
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
    "x_m,y_m,z_m\n1,2,3\n": "may stand for metres",
    "Units: cm\nx (um),y (um),z (um)\n1,2,3\n": "several frames or units",
    "# LPS\nr,a,s\n1,2,3\n": "several frames or units",
    "0,1,2\n4,5,6\n": "a point or a header",
    "2\n1 2 3\n4 5 6\n": "whether it is in pixels",
    "point\n3\n1 2 3\n4 5 6\n": "announces 3",
    "x (um) y (um) z (um)\n1 2 3 4 5\n": "more words",
    'x\ty\tz\tnote\n1\t2\t3\t"\n4\t5\t6\t"\n': "quotation mark in row 2",
    'x,y,z,note\n1,2,3,a\n4,5,6,"big\n7,8,9,c\n': "quotation mark in row 3",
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
    points = read_points(path, dimension, **options).to_physical(None, Grids(), "fixed")
    return points[np.isfinite(points[:, 0])]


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
            read_points(own, 2).to_physical(None, Grids(*[mapping.fixed_grid] * 2), "fixed")
            for own in (source, there, back)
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


GRID = hdmi.Image.from_array(np.zeros((9, 9, 9)), spacing=(2, 2, 2), origin=-4)


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("name,R,A,S\nb,4,5,6\n", ["R", "A", "S"], [-6, -15, 36]),
        ("name,R,A,S\nb,4,5,6\n", [2, 3, 4], [-6, -15, 36]),
        ("name,MNI_x,MNI_y,MNI_z\nb,4,5,6\n", None, [-6, -15, 36]),
        ("name,i,j,k\nb,4,5,6\n", ["i", "j", "k"], [9, 15, 21]),
        ("name,col,row,slice\nb,4,5,6\n", ["col", "row", "slice"], [9, 15, 21]),
        ("name,x px,y px,z px\nb,4,5,6\n", ["2", "3", "4"], [9, 15, 21]),
        ("name,u (um),v (um),w (um)\nb,4,5,6\n", [2, 3, 4], [10004, 20005, 30006]),
        ("x_f,y_f,z_f,x_m,y_m,z_m\n0,0,0,4,5,6\n", ["x_m", "y_m", "z_m"], [14, 25, 36]),
        ("index\n1\n4 5 6\n", None, [9, 15, 21]),
    ],
)
def test_a_stated_frame_holds_however_the_columns_are_chosen(text, columns, expected, file, tmp_path):
    shift = hdmi.load(sitk.TranslationTransform(3, (10, 20, 30)), fixed=GRID, moving=GRID)
    hdmi.carry_points(shift, file(text), tmp_path / "o.csv", to="moving", columns=columns)
    assert list(map(float, (tmp_path / "o.csv").read_text().replace(",", " ").split()[-3:])) == expected


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [("l,a,s\n1,2,3\n", ["l", "a", "s"], "axes are LAS"), ("1,2,3\n", [0, 1, 2], "numbers from 1")],
)
def test_columns_that_cannot_be_used(text, columns, message, file):
    with pytest.raises(hdmi.InputError, match=message):
        physical(file(text), columns=columns)


@pytest.mark.parametrize("is_by_thumbnails", [False, True])
def test_qupaths_files_all_count_from_the_corner(is_by_thumbnails, file, tmp_path):
    """Both slides show one field. So whatever their pixels, a point keeps its share of the side."""
    slides = {"fixed": ((40, 60), 2e-3), "moving": ((160, 240), 4e-4)}
    for side, (shape, step) in slides.items():
        write_image(hdmi.Image.from_array(np.zeros(shape, "u1"), spacing=step), tmp_path / f"{side}.tif")
    scale, thumbnail = 0.8, np.zeros((20, 30))
    mapping = hdmi.load(np.array([[scale, 0, 6e-4], [0, scale, 6e-4], [0, 0, 1]]))
    if is_by_thumbnails:
        mapping = hdmi.load(np.eye(3), fixed=thumbnail, moving=thumbnail)
    mapping = hdmi.load(mapping, fixed=tmp_path / "fixed.tif", moving=tmp_path / "moving.tif")
    for name, text, expected in [
        ("a.tsv", "Centroid X px\tCentroid Y px\n10.5\t20.5\n", [42, 82]),
        ("b.tsv", "Centroid X µm\tCentroid Y µm\n21\t41\n", [16.8, 32.8]),
        ("c.tsv", "name\tcolor\tx\ty\nn\t-65536\t10.5\t20.5\n", [42, 82]),
        ("d.geojson", '{"type": "Point", "isEllipse": true, "coordinates": [10.5, 20.5]}', [42, 82]),
    ]:
        hdmi.carry_points(mapping, file(text, name), output := tmp_path / f"moved_{name}", to="moving")
        assert list(map(float, re.findall(r"[\d.]+", output.read_text("utf-8"))[-2:])) == pytest.approx(expected)
        assert "isEllipse" not in output.read_text("utf-8")


def test_lengths_need_a_pixel_size(file, tmp_path):
    mapping = hdmi.load(np.eye(3), fixed=np.zeros((9, 9)), moving=np.zeros((9, 9)))
    with pytest.raises(hdmi.InputError, match="states no pixel size"):
        hdmi.carry_points(mapping, file("X µm,Y µm\n1,2\n"), tmp_path / "o.csv", to="moving")


def landmark_file(form, points, skipped):
    rows = [(f"L{number}", number == skipped, point) for number, point in enumerate(points.tolist())]
    if form == "markups":
        marks = [{"position": own, "positionStatus": "undefined" if gone else "defined"} for _, gone, own in rows]
        return json.dumps({"markups": [{"controlPoints": marks}]})
    if form == "no row":
        return "name,x,y,z\n" + "".join(
            "{},{},{},{}\n".format(name, *own) for name, gone, own in rows[::-1] if not gone
        )
    header, gap = {"NA": ("x,y,z\n", "NA,NA,NA\n"), "NumPy": ("", "nan,nan,nan\n"), "empty": ("x,y,z\n", ",,\n")}[form]
    return header + "".join(gap if gone else "{},{},{}\n".format(*own) for _, gone, own in rows)


@pytest.mark.parametrize(
    ("forms", "skipped"),
    [
        (("markups", "markups"), (1, 4)),
        (("NA", "NumPy"), (5, 0)),
        (("empty", "NA"), (2, None)),
        (("no row", "no row"), (None, 3)),
    ],
)
def test_landmarks_are_paired_before_any_is_dropped(forms, skipped, file):
    points = np.random.default_rng(0).uniform(-50, 50, (6, 3))
    paths = [
        file(landmark_file(form, own, gap), f"{side}.{'mrk.json' if form == 'markups' else 'csv'}")
        for side, form, own, gap in zip("fm", forms, (points, mapped(rigid(3), points)), skipped, strict=True)
    ]
    with pytest.warns(UserWarning, match="lack a partner"):
        errors = hdmi.evaluate(rigid(3), landmarks=paths)["landmarks"]["errors"]
    assert len(errors) == 6 - sum(gap is not None for gap in skipped) and max(errors) < 1e-9


@pytest.mark.parametrize(("form", "message"), [("empty", "mere space"), ("no row", "neither the order nor the names")])
def test_landmarks_whose_pairing_is_in_doubt(form, message, file):
    paths = [file(landmark_file(form, np.eye(6, 3), gap), f"{gap}.csv") for gap in (1, 4)]
    with pytest.raises(hdmi.InputError, match=message):
        hdmi.from_landmarks(*paths)
