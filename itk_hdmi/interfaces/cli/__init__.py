"""The `itk-hdmi` command."""

import os
import signal
from collections.abc import Sequence

from .statuses import INTERRUPTED


def main(argv: Sequence[str] | None = None) -> int:
    usual = signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))  # while the libraries load
    from .arguments import build_parser
    from .running import run

    arguments = build_parser().parse_args(argv)
    signal.signal(signal.SIGINT, usual)
    return run(arguments)
