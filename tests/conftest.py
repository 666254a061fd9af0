import locale
import os
import shutil
import signal
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real images."""
    if not os.path.isdir(os.environ.get("ITK_HDMI_DATA", "")):
        pytest.skip("ITK_HDMI_DATA does not name the folder of real images")
    return Path(os.environ["ITK_HDMI_DATA"])


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    from itk_hdmi.data.samples import write_samples

    write_samples(folder := tmp_path_factory.mktemp("samples"))
    return folder


@pytest.fixture
def in_samples(samples, tmp_path, monkeypatch):
    """The test runs in a fresh copy of the manual's files."""
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def heeding_ctrl_c():
    """A shell starts background jobs with it ignored, and children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def keeping_the_locale():
    """ITK's reader of VTK files leaves it at "C", in which later tests could not decode text."""
    before = locale.setlocale(locale.LC_CTYPE)
    yield
    locale.setlocale(locale.LC_CTYPE, before)


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs `itk-hdmi` in this process, in the test's folder. Gives its exit status and all that it printed."""
    from itk_hdmi.interfaces.cli import main

    def run(*arguments):
        capfd.readouterr()
        status = main(list(map(str, arguments)))
        return status, "".join(capfd.readouterr())

    monkeypatch.chdir(tmp_path)
    on_termination = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, on_termination)
