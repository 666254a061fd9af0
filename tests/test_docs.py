"""Every block of Python and of shell in the manual runs, beside the files of `itk-hdmi samples`."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
import SimpleITK as sitk
from scenes import error

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
}


def run_in_a_shell(block):
    """A block for the checkout, and not for the samples, is run by `.ci/run`."""
    if block.startswith("./run"):
        commands = [line.partition("#")[0].strip() for line in block.splitlines()]
        assert all(re.search(f"^{command}", (ROOT / ".ci/run").read_text(), re.MULTILINE) for command in commands)
        return
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(["bash", "-euc", block], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, block + done.stderr


@pytest.mark.parametrize("page", sorted(name for name, blocks in PAGES.items() if blocks))
def test_the_blocks_of_a_page_run_in_order(page, in_samples):
    if any("import torch" in block for _, block in PAGES[page]):
        pytest.importorskip("torch")
    names, truth = {}, sitk.ReadTransform("truth.tfm")
    for language, block in PAGES[page]:
        assert language in ("python", "sh", "text")
        if language == "python":
            exec(compile(block, page, "exec"), names)
        elif language == "sh":
            run_in_a_shell(block)
        if "fixed_to_moving" in names:
            assert error(names["fixed_to_moving"], truth) < 0.7


def test_the_samples_replace_nothing(command):
    Path("seeds.png").write_text("mine")
    assert command("samples", "-o", ".")[0] == 1
    assert os.listdir() == ["seeds.png"] and Path("seeds.png").read_text() == "mine"
