"""What the reports show, and the pages in a real browser."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scenes import rigid_heads, texture

import itk_hdmi as hdmi
from itk_hdmi.geometry.splines import Field
from itk_hdmi.grid import Grid
from itk_hdmi.results.report.scene import EDGES_ON_GREY, MASK, Scene
from itk_hdmi.results.report.views import Plane, Shown, edges

HOSTILE = "<img src=x onerror=document.title=1> $a&b#%20"


@pytest.mark.parametrize("direction", [np.eye(3), np.diag([-1, -1, 1]), [[0, 0, 1], [-1, 0, 0], [0, -1, 0]]])
def test_slices_lie_as_their_letters_say(direction):
    grid = Grid.create([20, 22, 24], direction=direction)
    towards_the_left_front_and_head = (grid.points() - grid.center) @ [1, -1, 1]
    shown = Shown.of(hdmi.Image(towards_the_left_front_and_head.reshape(*grid.shape, 1), grid))
    planes = Plane.through(grid, 40)
    assert [plane.letters for plane in planes] == ["RLAP", "RLSI", "APSI"]
    for plane in planes:
        picture = shown.on(plane)
        sides = dict(zip(plane.letters, (picture[:, 0], picture[:, -1], picture[0], picture[-1]), strict=True))
        assert all(sides[a].mean() > sides[b].mean() for a, b in ("LR", "AP", "SI") if a in sides)


def test_edges_follow_an_outline():
    radius = np.hypot(*np.mgrid[-50:50, -50:50])
    found = edges(np.clip(255 * (30.5 - radius), 0, 255).astype("u1")[..., None])
    assert found.sum() > 40 and np.abs(radius[found] - 30).max() < 1


def test_panels_show_edges_masks_colour_and_volume():
    fixed, moving, _ = rigid_heads(2)
    mask = np.pad(np.ones((100, 100)), 14)
    result, (plane,) = hdmi.register(fixed, moving, fixed_mask=mask), Plane.through(Grid.of(fixed), 256)
    still, before, after, _ = Scene.of_pair(result).panels(plane).values()
    assert (still[27, 40:200] == MASK).all() and (after == EDGES_ON_GREY).all(axis=-1).mean() > 0.01
    steepness = [
        np.hypot(*np.gradient(view(plane)[..., 0].astype(float)))
        for view in (Scene.of_pair(result).before, Scene.of_pair(result).after)
    ]
    lines = (before == EDGES_ON_GREY).all(axis=-1)
    assert steepness[1][lines].mean() > 1.3 * steepness[0][lines].mean()

    grid = result.fixed_grid
    swelling = 0.005 * grid.points().reshape(*grid.shape, 2) ** 2 * [1, 0]
    red, _, blue = np.moveaxis(
        [*Scene.of_pair(replace(result, transform=Field(swelling, grid))).panels(plane).values()][-1], -1, 0
    )
    assert (red > blue)[:, 200:250].all() and (blue > red)[:, 6:56].all()
    colours = np.full((9, 9, 3), [200, 90, 160], "u1")
    assert (
        Shown.of(picture := hdmi.Image.from_array(colours, channel_axis=-1)).on(*Plane.through(picture.grid, 9))
        == colours
    ).all()


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("Debian's chromium-driver is not installed")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for option in ("--headless", "--no-sandbox", "--disable-background-networking", "--window-size=1200,900"):
        options.add_argument(option)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder, (fixed, moving, _) = tmp_path_factory.mktemp("cohort"), rigid_heads(3)
    noise = Grid.of(moving).stamp(sitk.GetImageFromArray(texture((48,) * 3)))
    paths = [folder / f"{name}.nii" for name in (HOSTILE, "noise")]
    for image, path in zip((moving, noise), paths, strict=True):
        sitk.WriteImage(image, path)
    hdmi.register_many(fixed, [*paths, folder / "gone.nii"], output=folder / "out", workers=1)
    return folder / "out"


def assert_whole(browser):
    assert browser.execute_script("return [...document.images].every(own => own.naturalWidth > 0)")
    assert not browser.get_log("browser") and browser.title != "1"


def test_the_page_flickers_and_steps_through_slices(browser, cohort, tmp_path):
    from selenium.webdriver import Keys
    from selenium.webdriver.support.wait import WebDriverWait

    browser.get(shutil.copy(cohort / HOSTILE / "report.html", tmp_path / "alone.html").as_uri())
    figure = browser.find_element("tag name", "figure")
    stack, moved = (
        figure.find_element("class name", "stack"),
        figure.find_element("css selector", ".slice:not([hidden]) .moved"),
    )
    for is_shown in (False, True):
        WebDriverWait(browser, 10, 0.05).until(lambda _, is_shown=is_shown: moved.is_displayed() == is_shown)
    seen = []
    for act in (
        browser.find_element("id", "still").click,
        stack.click,
        browser.find_element("id", "edges").click,
        lambda: figure.find_element("tag name", "input").send_keys(Keys.ARROW_RIGHT),
    ):
        act()
        seen.append(stack.screenshot_as_png)
    assert len(set(seen)) == 4 and not browser.find_element("id", "flicker").is_selected()
    assert len(figure.find_elements("css selector", ".slice:not([hidden])")) == 1 and not moved.is_displayed()
    assert HOSTILE in browser.find_element("tag name", "body").text
    assert_whole(browser)


def test_the_index_is_worst_first_and_leads_to_each_report(browser, cohort):
    browser.get((cohort / "index.html").as_uri())
    assert [cell.text for cell in browser.find_elements("css selector", "td:first-child")] == ["gone", "noise", HOSTILE]
    assert_whole(browser)
    browser.find_elements("tag name", "a")[-1].click()
    assert browser.find_element("tag name", "h1").text.startswith("Rigid, reliable")
