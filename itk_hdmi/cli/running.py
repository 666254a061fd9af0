"""Running a command: one message for a failure, and a prompt, clean end on Ctrl-C."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stderr
from functools import partial

from ..errors import InputError, RegistrationError
from ..outputs.staging import abandon_all
from . import commands
from .arguments import build_parser

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    command = partial(arguments.run, arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with _libraries_silenced():
            return command() if arguments.run is commands.batch else _beside_the_main_thread(command)
    except (InputError, RegistrationError) as error:
        print(f"itk-hdmi: {error}", file=sys.stderr)
    except MemoryError:
        print("itk-hdmi: The images do not fit in the free memory. Pass cropped or shrunk copies.", file=sys.stderr)
    except KeyboardInterrupt:
        abandon_all()
        print("\nitk-hdmi: Interrupted. Nothing was left half written.", file=sys.stderr, flush=True)
        sys.stdout.flush()
        os._exit(INTERRUPTED)  # an orderly exit would wait for the working thread
    return commands.FAILED


def _beside_the_main_thread(command: Callable[[], int]) -> int:
    """The main thread then sees Ctrl-C even during a long call into a library."""
    pool = ThreadPoolExecutor(1)
    outcome = pool.submit(command)
    pool.shutdown(wait=False)
    return outcome.result()


@contextmanager
def _libraries_silenced() -> Iterator[None]:
    """Readers print their own complaints about a file, from C++ too, on top of the error that we report."""
    logging.disable(logging.ERROR)
    with open(os.dup(2), "w", errors="backslashreplace") as terminal, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            with redirect_stderr(terminal):
                yield
        finally:
            os.dup2(terminal.fileno(), 2)
            logging.disable(logging.NOTSET)
