import os
import signal
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real images."""
    if not os.path.isdir(os.environ.get("ITK_HDMI_DATA", "")):
        pytest.skip("ITK_HDMI_DATA does not name the folder of real images")
    return Path(os.environ["ITK_HDMI_DATA"])


@pytest.fixture(scope="session", autouse=True)
def heeding_ctrl_c():
    """A shell starts background jobs with it ignored, and children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
